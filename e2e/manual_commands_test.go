package e2e

import (
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// foreignPrograms are those of whose command lines only the shell's syntax is
// checked. A program that is neither here nor in [commandChecker.command] fails the test.
var foreignPrograms = []string{"jq", "kafka-console-producer.sh", "ansible-playbook", "cd", "curl", "echo", "install", "journalctl", "openssl", "skopeo", "systemctl", "test"}

// otherLanguages mark the blocks that hold no commands.
var otherLanguages = []string{"text", "json", "properties", "go", "python"}

var shellWord = regexp.MustCompile(`(?:'[^']*'|"[^"]*"|[^\s'"])+`)

// commandChecker checks command lines without doing what they say.
type commandChecker struct {
	*testing.T
	bin, makeDatabase string
}

func TestManualCommandsParse(t *testing.T) {
	suite.Need(t, "make")
	t.Parallel()
	bin := kmend.Install(t)
	database, err := proc.Output(exec.Command("make", "-C", suite.Root(t), "--dry-run", "--print-data-base", "help"))
	suite.Must(t, err)
	eachPage(t, func(t *testing.T, p page) {
		c := commandChecker{t, bin, database}
		for _, b := range p.blocks {
			if b.language != "sh" && !slices.Contains(otherLanguages, b.language) {
				t.Errorf("a block is marked %q; mark commands sh, so that they are checked:\n%s", b.language, b.text)
			}
		}
		for _, line := range p.commands() {
			c.line(line)
		}
		for _, span := range slices.Compact(slices.Sorted(slices.Values(p.spans()))) {
			switch program, rest, _ := strings.Cut(span, " "); {
			case rest == "":
			case program == "kmend":
				c.mention(strings.Fields(rest))
			case program == "make" || program == "go":
				c.line(span)
			}
		}
	})
}

func TestEveryHelpLeadsWithExamplesThatParse(t *testing.T) {
	t.Parallel()
	c := commandChecker{T: t, bin: kmend.Install(t)}
	leading := regexp.MustCompile(`(?s)\A[^\n]+\n\nExamples:\n(.+?)\n\n\S`)
	var visit func(path ...string)
	visit = func(path ...string) {
		help, _ := c.kmend(append(path, "--help")...)
		m := leading.FindStringSubmatch(help)
		if m == nil || strings.Count(help, "Examples:") != 1 || !strings.Contains(m[1], strings.Join(append([]string{"kmend"}, path...), " ")) {
			t.Fatalf("the help of %q does not lead with its examples:\n%s", path, help)
		}
		for _, line := range shellLines(m[1]) {
			c.line(line)
		}
		for _, name := range subcommands(help) {
			visit(slices.Concat(path, []string{name})...)
		}
	}
	visit()
}

func subcommands(help string) (names []string) {
	for _, group := range regexp.MustCompile(`(?m)^Commands.*:\n((?:  .+\n)+)`).FindAllStringSubmatch(help, -1) {
		for line := range strings.Lines(group[1]) {
			names = append(names, strings.Fields(line)[0])
		}
	}
	return names
}

// line checks each command of a pipeline or list.
func (c commandChecker) line(line string) {
	if _, err := proc.Output(exec.Command("bash", "-n", "-c", line)); err != nil {
		c.Errorf("%s\n%v", line, err)
	}
	var words []string
	for rest := shellWord.FindAllString(line, -1); len(rest) > 0 && rest[0][0] != '#'; rest = rest[1:] {
		switch word := rest[0]; word {
		case "|", "&&", "||":
			c.command(words)
			words = nil
		case "<", ">", ">>":
			rest = rest[min(1, len(rest)-1):]
		default:
			words = append(words, strings.Trim(word, `'"`))
		}
	}
	c.command(words)
}

func (c commandChecker) command(words []string) {
	for len(words) > 1 && (words[0] == "sudo" || strings.Contains(words[0], "=")) {
		words = words[1:]
	}
	args, passedOn := words[1:], words[slices.Index(words, "--")+1:]
	for _, word := range words {
		if strings.HasPrefix(word, "examples/") && !exists(suite.Root(c, word)) {
			c.Errorf("%q: there is no %s", words, word)
		}
	}
	switch program := filepath.Base(words[0]); program {
	case "kmend":
		c.parse(args)
	case "kubectl":
		c.command(passedOn)
	case "docker": // the image's entry point is kmend
		c.parse(words[slices.IndexFunc(words, func(word string) bool { return strings.HasPrefix(word, "kmend:") })+1:])
	case "(umask": // a subshell, whose command follows the mask
		c.command(args[1:])
	case "roll-cluster.sh":
		c.parse(append([]string{"scan"}, passedOn...))
		c.parse(append([]string{"rewrite"}, passedOn...))
	case "make":
		c.makeTargets(args)
	case "go":
		c.goTests(args)
	default:
		if !slices.Contains(foreignPrograms, program) {
			c.Errorf("%q: nothing checks the commands of %s; add a case, or list it in foreignPrograms", words, program)
		}
	}
}

// parse has kmend read its arguments and stop. The log level is the first
// thing that it checks once command, flags and arguments have been accepted.
func (c commandChecker) parse(args []string) {
	if len(args) == 1 && (args[0] == "--version" || args[0] == "--help") {
		return // these print before any check, and cmd/kmend tests them
	}
	if _, stderr := c.kmend(append(args, "--log-level", "none")...); !strings.HasPrefix(stderr, `kmend: --log-level is "none"`) {
		c.Errorf("kmend %s\n%s", strings.Join(args, " "), stderr)
	}
}

// mention checks a command that a sentence names, and which may lack its
// arguments: the command and its flags must exist.
func (c commandChecker) mention(words []string) {
	if slices.Contains([]string{"journal", "growth", "progress", "backup"}, words[0]) {
		return // the first line of one of the journal's files
	}
	var path []string
	help, _ := c.kmend("--help")
	for _, word := range words {
		flag, _, _ := strings.Cut(word, "=")
		switch names := subcommands(help); {
		case strings.HasPrefix(flag, "--"):
			if !regexp.MustCompile(`(?m)^  (-\w, |    )` + regexp.QuoteMeta(flag) + ` `).MatchString(help) {
				c.Errorf("kmend %s: no flag %s", strings.Join(words, " "), flag)
			}
		case slices.Contains(names, word):
			path = append(path, word)
			help, _ = c.kmend(append(path, "--help")...)
		case len(names) > 0:
			c.Errorf("kmend %s: no command %s", strings.Join(words, " "), word)
		}
	}
}

func (c commandChecker) kmend(args ...string) (stdout, stderr string) {
	cmd := exec.Command(filepath.Join(c.bin, "kmend"), args...)
	cmd.Dir = c.TempDir()
	p, err := proc.Start(cmd)
	suite.Must(c, err)
	suite.Must(c, p.Wait())
	return p.Stdout(), p.Stderr()
}

// makeTargets looks targets and variables up in make's database, which has those of included files too.
func (c commandChecker) makeTargets(args []string) {
	for _, arg := range args {
		pattern := `(?m)^` + regexp.QuoteMeta(arg) + `:`
		if variable, _, ok := strings.Cut(arg, "="); ok {
			pattern = `(?m)(^|\$\()` + regexp.QuoteMeta(variable) + `\b`
		}
		if !regexp.MustCompile(pattern).MatchString(c.makeDatabase) {
			c.Errorf("make %s: the Makefile does not know %s", strings.Join(args, " "), arg)
		}
	}
}

// goTests checks that a command for this repository's tests would run some:
// go test passes when its pattern matches nothing.
func (c commandChecker) goTests(args []string) {
	dir := suite.Root(c)
	if i := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "./") }); i >= 0 {
		dir = filepath.Join(dir, strings.TrimSuffix(args[i], "..."))
	}
	for i := 1; i < len(args); i++ {
		if !slices.Contains([]string{"-run", "-bench", "-fuzz"}, args[i-1]) || args[i] == "^$" {
			continue
		}
		top, _, _ := strings.Cut(args[i], "/")
		if !slices.ContainsFunc(testsUnder(c.T, dir), regexp.MustCompile(top).MatchString) {
			c.Errorf("go %s: %s matches nothing", strings.Join(args, " "), args[i])
		}
	}
}
