package main

// What --help prints, and what is said of a command line that is wrong.

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kmend/kmend/host/explain"
)

const helpTemplate = `{{.Short}}
{{with .Example}}
Examples:
{{.}}
{{end}}{{with .Long}}
{{. | trimTrailingWhitespaces}}
{{end}}
{{.UsageString}}`

// arrangeHelp makes each command's help lead with its examples and end with its flags in
// groups, and gives examples to the commands that cobra adds. The root's output must be set.
func arrangeHelp(root *cobra.Command) {
	root.SetHelpTemplate(helpTemplate)
	root.SetUsageFunc(printUsage)
	root.PersistentFlags().BoolP("help", "h", false, "print this help")
	root.Flags().BoolP("version", "v", false, "print kmend's version")
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Example = "  kmend help plugin new"
		case "completion":
			cmd.Example = "  kmend completion bash > kmend.bash"
			for _, shell := range cmd.Commands() {
				shell.Example = "  " + shell.CommandPath() + " > kmend-completion"
			}
		}
	}
}

func printUsage(cmd *cobra.Command) error {
	var text strings.Builder
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&text, "Usage:\n  %s COMMAND [flags]\n", cmd.CommandPath())
	} else {
		fmt.Fprintf(&text, "Usage:\n  %s\n", cmd.UseLine())
	}
	for _, group := range groupedCommands(cmd) {
		fmt.Fprintf(&text, "\n%s:\n", group.title)
		for _, sub := range group.commands {
			fmt.Fprintf(&text, "  %-*s %s\n", sub.NamePadding(), sub.Name(), sub.Short)
		}
	}
	for _, flags := range groupedFlags(cmd) {
		fmt.Fprintf(&text, "\n%s:\n%s", flags.Name(), flags.FlagUsagesWrapped(terminalWidth))
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&text, "\nFor a command's examples and flags, run \"%s COMMAND --help\".\n", cmd.CommandPath())
	}
	_, err := io.WriteString(cmd.OutOrStderr(), text.String())
	return err
}

// takes accepts from least to most arguments. In place of cobra's counts, its
// errors show the command's form.
func takes(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return explain.Usagef("an argument is missing\nusage: %s", cmd.UseLine())
		case len(args) <= most:
			return nil
		case cmd.HasSubCommands():
			var names []string
			for _, sub := range cmd.Commands() {
				names = append(names, sub.Name())
			}
			return explain.Usagef("unknown command %q%s", args[0], explain.DidYouMean(args[0], names))
		}
		return explain.Usagef("%q belongs to no flag; is one missing before it?\nusage: %s", args[most], cmd.UseLine())
	}
}

// counterparts are the flags that a stream has for those of the disk commands
// and of Kafka's own tools.
var counterparts = map[string]string{"topic": "from", "topics": "from", "topic-regex": "from-regex"}

func suggestFlag(cmd *cobra.Command, err error) error {
	var unknown *pflag.NotExistError
	if !errors.As(err, &unknown) || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	name := unknown.GetSpecifiedName()
	if other := cmd.Flags().Lookup(counterparts[name]); other != nil {
		return explain.Usagef(`%w (did you mean "--%s"?)`, err, other.Name)
	}
	var names []string
	cmd.Flags().VisitAll(func(f *pflag.Flag) { names = append(names, "--"+f.Name) })
	return explain.Usagef("%w%s", err, explain.DidYouMean("--"+name, names))
}
