package main

// What --help prints.

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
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
			cmd.Args = namesCommand
		case "completion":
			cmd.Example = "  kmend completion bash > kmend.bash"
			cmd.Args, cmd.RunE = takes(0, 0), printHelp
			for _, shell := range cmd.Commands() {
				shell.Example = "  " + shell.CommandPath() + " > kmend-completion"
			}
		}
	}
}

// printHelp runs a command that only holds others. cobra would check no argument of one that cannot run.
func printHelp(cmd *cobra.Command, _ []string) error { return cmd.Help() }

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
