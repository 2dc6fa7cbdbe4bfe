package main

import (
	"bytes"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// eachCommand visits every command that is not hidden, with its help.
func eachCommand(t *testing.T, visit func(cmd *cobra.Command, help string)) {
	var walk func(*cobra.Command)
	walk = func(cmd *cobra.Command) {
		if cmd.Hidden {
			return
		}
		var help bytes.Buffer
		if code := run(t.Context(), append(strings.Fields(cmd.CommandPath())[1:], "--help"), nil, &help, io.Discard); code != 0 {
			t.Fatalf("%s --help: exit %d", cmd.CommandPath(), code)
		}
		visit(cmd, help.String())
		for _, sub := range cmd.Commands() {
			walk(sub)
		}
	}
	walk(new(app).rootCommand())
}

func eachFlag(cmd *cobra.Command, visit func(*pflag.Flag)) {
	for _, flags := range []*pflag.FlagSet{cmd.LocalFlags(), cmd.InheritedFlags()} {
		flags.VisitAll(func(f *pflag.Flag) {
			if !f.Hidden {
				visit(f)
			}
		})
	}
}

func TestEveryFlagAndCommandIsInOneGroup(t *testing.T) {
	unused := map[string]bool{}
	for _, group := range flagGroups {
		for name := range strings.FieldsSeq(group.names) {
			unused[name] = true
		}
	}
	eachCommand(t, func(cmd *cobra.Command, help string) {
		eachFlag(cmd, func(f *pflag.Flag) {
			delete(unused, f.Name)
			if n := strings.Count(help, "\n      --"+f.Name+" ") + strings.Count(help, "\n  -"+f.Shorthand+", --"+f.Name+" "); n != 1 {
				t.Errorf("%s lists --%s %d times; put it in one of flagGroups", cmd.CommandPath(), f.Name, n)
			}
		})
		for _, sub := range cmd.Commands() {
			if n := strings.Count(help, "\n  "+sub.Name()+"  "); n != 1 && !sub.Hidden {
				t.Errorf("%s lists %s %d times; put it in one of commandGroups", cmd.CommandPath(), sub.Name(), n)
			}
		}
		if strings.Contains(help, " flags:\n\n") {
			t.Errorf("%s has an empty group", cmd.CommandPath())
		}
	})
	if len(unused) > 0 {
		t.Errorf("no command has these of flagGroups: %q", slices.Sorted(maps.Keys(unused)))
	}
}

func TestHelpFitsATerminalAndEachFlagStandsAlone(t *testing.T) {
	leans := regexp.MustCompile(`^(a|an|the|with|of) |the same for|likewise|\bthat (plugin|file)\b`)
	eachCommand(t, func(cmd *cobra.Command, help string) {
		if strings.Contains(cmd.CommandPath(), "completion") {
			return // cobra wrote these
		}
		for line := range strings.SplitSeq(help, "\n") {
			if utf8.RuneCountInString(line) > terminalWidth {
				t.Errorf("%s has a line that is too wide: %s", cmd.CommandPath(), line)
			}
		}
		eachFlag(cmd, func(f *pflag.Flag) {
			if leans.MatchString(f.Usage) || f.Value.Type() != "bool" && !strings.Contains(f.Usage, "`") {
				t.Errorf("%s --%s must start with a verb, name its value and need no other line: %s", cmd.CommandPath(), f.Name, f.Usage)
			}
		})
	})
}

func TestManPagesHaveTheGroupsOfTheHelp(t *testing.T) {
	dir := t.TempDir()
	if code := run(t.Context(), []string{"man-pages", dir}, nil, io.Discard, io.Discard); code != 0 {
		t.Fatalf("exit %d", code)
	}
	inHelp := regexp.MustCompile(`(?m)^(\w+ flags):$|^(?:  -\w,|     ) (--[a-z-]+)`)
	inPage := regexp.MustCompile(`(?m)^\.SH (\w+ FLAGS|OPTIONS)|^\\fB(?:-\w, )?(--[a-z-]+)`)
	outline := func(pattern *regexp.Regexp, text string) (items []string) {
		for _, m := range pattern.FindAllStringSubmatch(text, -1) {
			items = append(items, strings.ToLower(m[1]+m[2]))
		}
		return items
	}
	eachCommand(t, func(cmd *cobra.Command, help string) {
		if cmd.Name() == "help" {
			return // it has no page
		}
		page, err := os.ReadFile(filepath.Join(dir, strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1"))
		if err != nil {
			t.Fatal(err)
		}
		if got, want := outline(inPage, string(page)), outline(inHelp, help); len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("the page of %s has\n%q, and its help\n%q", cmd.CommandPath(), got, want)
		}
	})
}
