package main

import (
	"os"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
	"github.com/spf13/pflag"
)

// manPagesCommand serves the packaging, and so is hidden.
func manPagesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "man-pages DIR",
		Short:   "Write a man page for each command",
		Example: "  kmend man-pages ~/.local/share/man/man1",
		Hidden:  true,
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := os.MkdirAll(args[0], 0o755); err != nil {
				return err
			}
			root := cmd.Root()
			root.DisableAutoGenTag = true
			helpToMarkdown(root)
			return doc.GenManTree(root, &doc.GenManHeader{Source: "kmend " + root.Version, Manual: "kmend manual"}, args[0])
		},
	}
}

var (
	markup        = regexp.MustCompile(`[\\*_<>\[\]]`)
	indentedLines = regexp.MustCompile(`(?m)(^  .*\n?)+`)
)

// helpToMarkdown rewrites the help of cmd and all beneath it. cobra reads help
// as Markdown, and would otherwise drop "<id>" and run example lines together.
func helpToMarkdown(cmd *cobra.Command) {
	escape := func(text string) string { return markup.ReplaceAllString(text, `\$0`) }
	var long strings.Builder
	blocks := indentedLines.FindAllString(cmd.Long, -1)
	for i, prose := range indentedLines.Split(cmd.Long, -1) {
		long.WriteString(escape(prose))
		if i < len(blocks) {
			long.WriteString("\n```\n" + strings.TrimSuffix(blocks[i], "\n") + "\n```\n")
		}
	}
	if cmd.Long == "" {
		long.WriteString(escape(cmd.Short))
	}
	for _, flags := range groupedFlags(cmd) {
		long.WriteString("\n\n# " + strings.ToUpper(flags.Name()) + "\n")
		for line := range strings.Lines(flags.FlagUsages()) {
			form, usage, _ := strings.Cut(strings.TrimSpace(line), "  ")
			long.WriteString("\n**" + escape(form) + "**\n: " + escape(strings.TrimSpace(usage)) + "\n")
		}
	}
	cmd.Long = long.String()
	cmd.Use += " [flags]" // cobra adds that only for flags that are not hidden

	for _, sub := range cmd.Commands() {
		helpToMarkdown(sub)
	}
	// cobra would list the flags again, in one group. They are hidden last, since subcommands inherit some.
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { f.Hidden = true })
}
