package main

// What is said of a command line that is wrong.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/plural"
)

// takes accepts from least to most arguments. In place of cobra's counts, its
// errors show the command's form.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			name := strings.TrimSuffix(strings.Fields(cmd.Use)[1+len(args)], "...")
			return explain.Usagef("the argument %s is missing\nusage: %s", name, cmd.UseLine())
		case len(args) <= most:
			return nil
		case cmd.HasSubCommands():
			return unknownCommand(cmd, args[0])
		}
		return explain.Usagef("%q belongs to no flag; %s\nusage: %s", args[most], whyStray(cmd, args[most]), cmd.UseLine())
	}
}

// whyStray guesses how a word came to follow no flag.
func whyStray(cmd *cobra.Command, word string) string {
	why := "is one missing before it?"
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		isFlag := func(value string) bool { return strings.HasPrefix(value, "--") && cmd.Flag(value[2:]) != nil }
		values := flagValues(flag)
		if i := slices.IndexFunc(values, isFlag); i >= 0 {
			why = fmt.Sprintf("--%s has no value, and so took %s for one", flag.Name, values[i])
		} else if flag.NoOptDefVal != "" && strings.Contains(flag.Usage, "--"+flag.Name+"="+word+" ") {
			why = fmt.Sprintf("join it to its flag, as in --%s=%s", flag.Name, word)
		}
	})
	return why
}

// namesCommand checks the arguments of "kmend help".
func namesCommand(help *cobra.Command, args []string) error {
	if cmd, rest, _ := help.Root().Find(args); len(rest) > 0 && cmd.HasSubCommands() {
		return unknownCommand(cmd, rest[0])
	}
	return nil
}

func unknownCommand(parent *cobra.Command, name string) error {
	var names []string
	for _, sub := range parent.Commands() {
		names = append(names, sub.Name())
	}
	return explain.Usagef("unknown command %q%s", name, explain.DidYouMean(name, names))
}

// valueForms say what a flag of each of pflag's types takes, in place of the errors of Go's parsers.
var valueForms = map[string]string{
	"bool": "no value", "int": "a whole number", "int32Slice": "a whole number, or a comma list of them",
	"duration": "a time with its unit, such as 30s or 5m",
}

// counterparts are the flags that a stream has for those of the disk commands
// and of Kafka's own tools.
var counterparts = map[string]string{"topic": "from", "topics": "from", "topic-regex": "from-regex"}

func explainFlagError(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if form, known := valueForms[invalid.GetFlag().Value.Type()]; known {
			return explain.Usagef("--%s takes %s, and not %q", invalid.GetFlag().Name, form, invalid.GetValue())
		}
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return err
	}
	name := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" { // as in "-topic", which lacks a hyphen
		name, _, _ = strings.Cut(letters, "=")
	}
	for _, meant := range []string{name, counterparts[name]} {
		if cmd.Flag(meant) != nil {
			return explain.Usagef(`%w (did you mean "--%s"?)`, err, meant)
		}
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden {
			names = append(names, "--"+f.Name)
		}
	})
	err = explain.Usagef("%w%s", err, explain.DidYouMean("--"+name, names))
	if others := commandsWith(cmd.Root(), name); len(others) > 0 {
		list := strings.Join(others[:len(others)-1], ", ")
		list = strings.TrimPrefix(list+" and "+others[len(others)-1], " and ")
		return fmt.Errorf("%w\n%s does not take it, but kmend %s %s", err, cmd.CommandPath(), list, plural.Word(len(others), "does", "do"))
	}
	return err
}

// commandsWith returns the commands beneath parent whose help has a flag, without the word kmend.
func commandsWith(parent *cobra.Command, flagName string) []string {
	var paths []string
	for _, cmd := range parent.Commands() {
		if flag := cmd.Flags().Lookup(flagName); flag != nil && !flag.Hidden {
			paths = append(paths, strings.TrimPrefix(cmd.CommandPath(), "kmend "))
		}
		paths = append(paths, commandsWith(cmd, flagName)...)
	}
	return paths
}

// withWorkingDir adds a next step to the error of a path that the user gave and that is not there.
func withWorkingDir(err error) error {
	if !errors.Is(err, fs.ErrNotExist) || !errors.Is(err, explain.ErrUsage) {
		return err
	}
	dir, dirErr := os.Getwd()
	if dirErr != nil {
		return err
	}
	return fmt.Errorf("%w\ncheck the path; a relative one starts in %s", err, dir)
}
