package main

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/sdk/scaffold"
)

func (a *app) pluginCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plugin",
		Short: "List, write, try and check plugins",
		Example: `  kmend plugin list
  kmend plugin describe strip-null
  kmend plugin new mask-iban`,
		Args: takes(0, 0),
		RunE: printHelp,
	}
	cmd.AddCommand(a.listCommand(), a.describeCommand(), a.newCommand(), a.tryCommand(), a.checkCommand())
	for _, sub := range cmd.Commands() {
		cmd.SuggestFor = append(cmd.SuggestFor, sub.Name())
	}
	return cmd
}

func (a *app) newCommand() *cobra.Command {
	var language string
	cmd := &cobra.Command{
		Use:     "new NAME",
		Short:   "Create the folder NAME, with a working plugin and its test",
		Example: "  kmend plugin new mask-iban\n  kmend plugin new mask-iban --lang python",
		Args:    takes(1, 1),
		RunE: func(_ *cobra.Command, args []string) error {
			dir, lang := filepath.Clean(args[0]), scaffold.Language(strings.ToLower(strings.TrimSpace(language)))
			if err := scaffold.Write(dir, lang); err != nil {
				return explain.Usagef("%w", err)
			}
			if a.json {
				a.printJSON(map[string]any{"type": "summary", "folder": dir, "language": lang})
				return nil
			}
			test := map[scaffold.Language]string{scaffold.Go: "go test ./...", scaffold.Python: "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt && .venv/bin/python -m unittest"}[lang]
			a.printf("Created the plugin. Its README.md has the steps to run it; first:\n  %s && %s\n", explain.Text(explain.Command("cd", dir)), test)
			return nil
		},
	}
	cmd.Flags().StringVar(&language, "lang", string(scaffold.Go), "write the plugin in this `language`: go or python")
	return cmd
}

// declarationsCommand prints what plugins declare: all, or those that an argument names.
func (a *app) declarationsCommand(cmd *cobra.Command, show func([]host.Declaration)) *cobra.Command {
	var o host.Options
	registerPluginPath(cmd, &o.PluginPath)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		o.Logger, o.Updater = a.log, strings.Join(args, "")
		plugins, err := host.Installed(cmd.Context(), o)
		if err != nil {
			return err
		}
		slices.SortStableFunc(plugins, func(x, y host.Declaration) int { return strings.Compare(x.Name, y.Name) })
		if !a.json {
			show(plugins)
			return nil
		}
		for _, p := range plugins {
			a.printJSON(struct {
				Type string `json:"type"`
				host.Declaration
			}{"plugin", p})
		}
		a.printJSON(map[string]any{"type": "summary", "plugins": len(plugins)})
		return nil
	}
	return cmd
}

func (a *app) listCommand() *cobra.Command {
	return a.declarationsCommand(&cobra.Command{
		Use:     "list",
		Short:   "List the installed plugins",
		Example: "  kmend plugin list\n  kmend plugin list --plugin-path mask-iban",
		Args:    takes(0, 0),
	}, func(plugins []host.Declaration) {
		t := table{{"NAME", "VERSION", "SUMMARY"}}
		for _, p := range plugins {
			// A Java class answers to its simple name.
			t.add(explain.Text(p.Name[strings.LastIndexByte(p.Name, '.')+1:]), explain.Text(p.Version), explain.Text(p.Summary))
		}
		a.printf("%s", t)
	})
}

func (a *app) describeCommand() *cobra.Command {
	var markdown bool
	cmd := a.declarationsCommand(&cobra.Command{
		Use:     "describe [NAME | PATH]",
		Short:   "Show a plugin's settings, defaults and help; without a name, every plugin's",
		Example: "  kmend plugin describe strip-null\n  kmend plugin describe ./kmend-plugin-mine --markdown",
		Args:    takes(0, 1),
	}, func(plugins []host.Declaration) {
		for i, p := range plugins {
			if i > 0 {
				a.printf("\n")
			}
			if markdown {
				a.printMarkdown(p)
			} else {
				a.printDeclaration(p)
			}
		}
	})
	cmd.Flags().BoolVar(&markdown, "markdown", false, "print the description in Markdown, as a section of a manual")
	return cmd
}

func settingKind(s host.Setting) string {
	kind := s.Type
	if s.Required {
		kind += ", required"
	}
	if s.Secret {
		kind += ", secret"
	}
	return explain.Text(kind)
}

func (a *app) printDeclaration(p host.Declaration) {
	a.printf("%s %s: %s\n  binary: %s\n", explain.Text(p.Name), explain.Text(p.Version), explain.Text(p.Summary), explain.Text(p.Path))
	if len(p.Aliases) > 0 {
		a.printf("  also: %s\n", explain.Text(strings.Join(p.Aliases, ", ")))
	}
	for _, s := range p.Settings {
		preset := ""
		if s.Default != "" && !s.Required {
			preset = ", default " + explain.Text(s.Default)
		}
		a.printf("\n  %s (%s%s)\n      %s\n", explain.Text(s.Key), settingKind(s), preset, explain.Text(s.Help))
	}
}

var markdownEscapes = strings.NewReplacer(`\`, `\\`, "|", `\|`, "*", `\*`, "_", `\_`, "$", `\$`, "<", `\<`, "[", `\[`, "`", "\\`")

func (a *app) printMarkdown(p host.Declaration) {
	text := func(s string) string { return markdownEscapes.Replace(explain.Text(s)) }
	a.printf("## %s\n\n%s\n", text(p.Name), text(p.Summary))
	if len(p.Aliases) > 0 {
		a.printf("\nAlso: %s.\n", text(strings.Join(p.Aliases, ", ")))
	}
	if len(p.Settings) > 0 {
		a.printf("\n| Setting | Type | Default | Meaning |\n|---|---|---|---|\n")
	}
	for _, s := range p.Settings {
		a.printf("| %s | %s | %s | %s |\n", text(s.Key), text(settingKind(s)), text(s.Default), text(s.Help))
	}
}
