package host

import (
	"cmp"
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/internal/catalog"
)

var (
	sha256Pattern   = regexp.MustCompile(`^[0-9a-f]{64}$`)
	variablePattern = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// takeTrust moves the keys sha256 and plugin.env out of a step's settings.
func (s *step) takeTrust() error {
	var problems []error
	name := explain.Text(cmp.Or(s.Alias, s.Type))
	if pin, given := take(s.settings, "sha256"); given {
		if s.pin = strings.ToLower(strings.TrimSpace(pin)); !sha256Pattern.MatchString(s.pin) {
			problems = append(problems, explain.Usagef("step %s: sha256 must be the 64 hex digits that sha256sum prints for the plugin's binary", name))
		}
	}
	names, _ := take(s.settings, "plugin.env")
	for _, variable := range (Config{"": names}).List("") {
		switch value, set := os.LookupEnv(variable); {
		case !variablePattern.MatchString(variable): // not quoted: it may be NAME=secret
			problems = append(problems, explain.Usagef("step %s: plugin.env must be a comma list of names, without values", name))
		case !set:
			problems = append(problems, explain.Usagef("step %s: plugin.env names %s, which is not set; export it", name, variable))
		default:
			s.env = append(s.env, variable+"="+value)
		}
	}
	return errors.Join(problems...)
}

// envSecrets are the values that the step's plugin is given from the environment.
func (s *step) envSecrets() (secrets []string) {
	for _, pair := range s.env {
		if _, value, _ := strings.Cut(pair, "="); len(value) >= minSecretPart {
			secrets = append(secrets, value)
		}
	}
	return secrets
}

// screen keeps binaries from being started if every step has a pin and none is theirs.
func screen(binaries []*catalog.Binary, steps []*step) {
	var pins []string
	for _, s := range steps {
		pins = append(pins, s.pin)
	}
	if slices.Contains(pins, "") {
		return
	}
	for _, b := range binaries {
		if b.Err == nil {
			b.Err = b.MatchPin(pins...)
		}
	}
}
