package host_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/sdk"
)

// declarer declares all that a plugin can. The value of a record says what it does.
type declarer struct {
	File    string `key:"file"`
	Renames bool   `key:"renames"`
	Colour  string `key:"colour,secret"`

	loaded            []byte
	literals, regexes []string
}

func (d *declarer) RenamesTopics() bool { return d.Renames }
func (d *declarer) Loaded() []byte      { return d.loaded }
func (d *declarer) WantsSecrets() bool  { return d.File == "" }

func (d *declarer) TakeSecrets(literals, regexes []string) {
	d.literals = literals
	d.regexes = regexes
}

func (d *declarer) Open(context.Context) (err error) {
	if d.File != "" {
		d.loaded, err = os.ReadFile(d.File)
	}
	return err
}

func (d *declarer) Mend(_ context.Context, r *sdk.Record) error {
	switch value, _ := r.Value.Get(); string(value) {
	case "pid":
		setValue(r, "%d", os.Getpid())
	case "count":
		setValue(r, "%d", len(d.literals))
	case "tell":
		return fmt.Errorf("have %s and %s", d.literals, d.regexes)
	default:
		setValue(r, "%q %q", d.literals, d.regexes)
	}
	return nil
}

// undeclarer is written as for release 1.
type undeclarer struct {
	Literals string `key:"literals,secret"`
	Regex    string `key:"regex,secret"`
}

func (u *undeclarer) Mend(_ context.Context, r *sdk.Record) error {
	setValue(r, "%q %q", u.Literals, u.Regex)
	return nil
}

func openIn(t *testing.T, role string, o host.Options) *host.Chain {
	t.Helper()
	o.PluginPath = []string{install(t, role)}
	return new(rig).openWith(t, o)
}

func withSelection(o host.Options) host.Options {
	o.SelectionSecrets = []string{"one,1", `"two"`}
	o.SelectionRegexes = []string{`\Qsk_test`, "b+"}
	return o
}

const selectionAsItems = `["one,1" "\"two\""] ["\\Qsk_test" "b+"]`

// killPlugin ends the one process of a chain of declarers.
func killPlugin(t *testing.T, chain *host.Chain) {
	t.Helper()
	text := string(mend(t, chain, records("pid"))[0].Record.Value)
	pid, err := strconv.Atoi(text)
	if err == nil {
		err = syscall.Kill(pid, syscall.SIGKILL)
	}
	if err != nil {
		t.Fatal(err)
	}
	eventually(t, "the plugin's end", func() bool { return !running(text) })
}

func writeFile(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestRoutingIsDeclaredAndOnlyOtherwiseTakenFromTheName(t *testing.T) {
	for _, c := range []struct {
		role, updater string
		settings      host.Config
		want          bool
	}{
		{"declaring", "redact", pairs("renames=true"), true},
		{"declaring", "wifi-router", nil, false},
		{"undeclaring", "TimeRouter", nil, true},
		{"undeclaring", "redact", nil, false},
	} {
		chain := openIn(t, c.role, host.Options{Updater: c.updater, Settings: c.settings})
		if got := chain.Steps()[0].RenamesTopics(); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestLoadedFollowsTheContentAndLeavesTheFingerprint(t *testing.T) {
	file := filepath.Join(t.TempDir(), "list")
	open := func(content string) *host.Chain {
		writeFile(t, file, content)
		return openIn(t, "declaring", host.Options{Updater: "redact", Settings: pairs("file=" + file)})
	}
	first, same, other := open("a"), open("a"), open("")
	if first.Loaded() == nil || !bytes.Equal(first.Loaded(), same.Loaded()) || other.Loaded() == nil || bytes.Equal(first.Loaded(), other.Loaded()) {
		t.Errorf("got %x and %x for one content, and %x for another", first.Loaded(), same.Loaded(), other.Loaded())
	}
	if first.Fingerprint() != other.Fingerprint() {
		t.Error("the fingerprint depends on what was loaded, and release 1's did not")
	}
	if got := openIn(t, "declaring", host.Options{Updater: "redact"}).Loaded(); got != nil {
		t.Errorf("got %x where nothing was loaded", got)
	}
}

func TestLaterProcessMustLoadTheSame(t *testing.T) {
	file := filepath.Join(t.TempDir(), "list")
	writeFile(t, file, "a")
	chain := openIn(t, "declaring", host.Options{Updater: "redact", Settings: pairs("file=" + file)})
	killPlugin(t, chain)
	killPlugin(t, chain) // so a second process has served
	writeFile(t, file, "b")
	_, err := chain.Mend(t.Context(), records("x"))
	wantError(t, err, "another process of plugin redact loaded something else", "start kmend again")
	if errors.Is(err, explain.ErrUsage) || strings.Contains(err.Error(), "3 times") {
		t.Errorf("got %v, want a failure without further attempts", err)
	}
}

func TestSecretsReachTheStepsThatAsk(t *testing.T) {
	for name, c := range map[string]struct {
		role    string
		options host.Options
		want    string
	}{
		"the updater":      {"declaring", withSelection(host.Options{Updater: "wifi-router"}), selectionAsItems},
		"a step of a file": {"declaring", withSelection(host.Options{Config: pairs("transforms=a", "transforms.a.type=redact")}), selectionAsItems},
		"one with its own": {"declaring", withSelection(host.Options{Updater: "redact", Settings: pairs("file=" + os.DevNull)}), "[] []"},
		"those to mask":    {"declaring", host.Options{Updater: "redact", Secrets: []string{"password"}}, "[] []"},

		"release 1's redact":     {"undeclaring", withSelection(host.Options{Updater: "Redact"}), `"one,1\n\"two\"" "(?:\\Qsk_test)|(?:b+)"`},
		"that, with its own":     {"undeclaring", withSelection(host.Options{Updater: "redact", Settings: pairs("REGEX=c")}), `"" "c"`},
		"another of release 1's": {"undeclaring", withSelection(host.Options{Updater: "TimeRouter"}), `"" ""`},
	} {
		if got := valueOf(t, openIn(t, c.role, c.options)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestSecretsReachARestartedProcessAndNoMessage(t *testing.T) {
	chain := openIn(t, "declaring", withSelection(host.Options{Updater: "redact"}))
	killPlugin(t, chain)
	if got := valueOf(t, chain); got != selectionAsItems {
		t.Errorf("got %s", got)
	}
	if got, want := mend(t, chain, records("tell"))[0].Reason, "have [[secret] [secret]] and [[secret] b+]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestLargestListOfSecrets(t *testing.T) {
	o := host.Options{Updater: "redact"}
	item := strings.Repeat("s", 16<<10)
	for range 4096 { // 64 MiB
		o.SelectionSecrets = append(o.SelectionSecrets, item)
	}
	if got := mend(t, openIn(t, "declaring", o), records("count"))[0].Record.Value; string(got) != "4096" {
		t.Errorf("the plugin got %s secrets", got)
	}
}

func TestFingerprintOfSecrets(t *testing.T) {
	// What release 1 hashed for --updater redact with this selection.
	release1 := sha256.Sum256([]byte(`"redact" always 0 0 "literals"="one,1\n\"two\"" "regex"="(?:\\Qsk_test)|(?:b+)"` + "\n"))
	for _, role := range []string{"declaring", "undeclaring"} {
		if openIn(t, role, withSelection(host.Options{Updater: "redact"})).Fingerprint() != release1 {
			t.Errorf("%s: the fingerprint is not release 1's", role)
		}
	}
	for _, o := range []host.Options{{Updater: "redact"}, {Config: pairs("transforms=a", "transforms.a.type=redact")}} {
		seen := map[[sha256.Size]byte]bool{}
		for _, selection := range [][2][]string{{}, {{"aaaa", "bbbb"}}, {{"aaaa\nbbbb"}}, {{"aaaa"}, {"bbbb"}}} {
			o.SelectionSecrets, o.SelectionRegexes = selection[0], selection[1]
			fingerprint := openIn(t, "declaring", o).Fingerprint()
			if seen[fingerprint] {
				t.Errorf("%q has the fingerprint of other secrets", selection)
			}
			seen[fingerprint] = true
		}
	}
	own := host.Options{Updater: "redact", Settings: pairs("file=" + os.DevNull)}
	if openIn(t, "declaring", own).Fingerprint() != openIn(t, "declaring", withSelection(own)).Fingerprint() {
		t.Error("the fingerprint depends on secrets that no step took")
	}
}

func TestSecretSetting(t *testing.T) {
	chain := openIn(t, "declaring", host.Options{Updater: "redact", Config: pairs("transforms=A.b", "transforms.A.b.type=redact")})
	for key, want := range map[string]bool{
		"colour": true, " COLOUR ": true, "transforms.a.B.Colour": true,
		"file": false, "transforms.A.b.file": false, "transforms.other.colour": false, "unknown": false,
	} {
		if got := chain.SecretSetting(key); got != want {
			t.Errorf("%q: got %t", key, got)
		}
	}
}

func TestPathsSaysHowEachFared(t *testing.T) {
	chain := new(rig).openWith(t, host.Options{Updater: "field-upper", Settings: pairs("fields=note,mial"), Config: steps("do=lower")})
	step := chain.Steps()[1]
	for _, c := range []struct {
		value string
		mial  host.PathUse
	}{
		{`{"note":"a","mail":"b"}`, host.PathUse{Step: step, Setting: "fields", Path: "mial", Nearest: []string{"mail"}}},
		{`{"to":{"a@x.test":{"mail":"b"}}}`, host.PathUse{Step: step, Setting: "fields", Path: "mial", Nearest: []string{"mail", "to.*.mail"}}},
		{`{"mial":"b"}`, host.PathUse{Step: step, Setting: "fields", Path: "mial", Matched: true}},
	} {
		mend(t, chain, records(c.value))
		got, err := chain.Paths(t.Context())
		want := []host.PathUse{{Step: step, Setting: "fields", Path: "note", Matched: true}, c.mial}
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("after %s: got %+v, %v", c.value, got, err)
		}
	}
	if err := chain.Close(); err != nil {
		t.Fatal(err)
	}
	_, err := chain.Paths(t.Context())
	wantError(t, err, "closed")
}

func TestPathsSaysThatAProcessCouldNotAnswer(t *testing.T) {
	chain := openIn(t, "declaring", host.Options{Updater: "redact"})
	killPlugin(t, chain)
	_, err := chain.Paths(t.Context())
	wantError(t, err, "plugin redact, asked which fields matched")
	mend(t, chain, records("x")) // the chain goes on with another process
}
