package main

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

// version is set by the linker.
var version string

var logLevels = map[string]slog.Level{
	"trace": host.LevelTrace, "debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError,
}

func (a *app) commands() []*cobra.Command {
	return []*cobra.Command{
		a.scanCommand(), a.dumpCommand(), a.rewriteCommand(), a.undoCommand(), a.verifyCommand(), a.repairCommand(), a.recoverCommand(), a.receiptsCommand(), a.healthCommand(),
		a.streamCommand(), a.handbackCommand(), a.redriveCommand(), a.purgeCommand(), a.detectorsCommand(), a.pluginCommand(), manPagesCommand(),
	}
}

func (a *app) rootCommand() *cobra.Command {
	var logLevel, logFormat string
	root := &cobra.Command{
		Use:   "kmend",
		Short: "Mend bad records in Apache Kafka, in flight and on disk",
		Example: `  # A secret has leaked into a topic. Find it, then mask it on each broker:
  kmend scan    --bootstrap-server localhost:9092 --secret-file leak.txt
  kmend rewrite --data-dir /var/lib/kafka --secret-file leak.txt

  # Keep a copy of a topic without NUL characters:
  kmend stream --bootstrap-server localhost:9092 --from orders --to 'clean.${topic}' \
    --updater strip-null

  # Write a fix of your own:
  kmend plugin new mask-iban`,
		Long: `A fix is a plugin, and the same plugin runs from one topic to another and on a
broker's disk. With flags and no command, kmend means "kmend rewrite".

Exit codes: 0 done, 1 failed, 2 wrong usage or configuration, 3 records were found,
4 something was unreadable or left unchanged, 5 refused with nothing touched.`,
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups()); err != nil {
				return err
			}
			level, ok := logLevels[strings.ToLower(strings.TrimSpace(logLevel))]
			if !ok {
				return explain.Usagef("--log-level is %q; it must be trace, debug, info, warn or error", logLevel)
			}
			format := strings.ToLower(strings.TrimSpace(logFormat))
			if a.jsonLog = format == "json"; !a.jsonLog && format != "text" {
				return explain.Usagef("--log-format is %q; it must be text or json", logFormat)
			}
			a.level.Set(level)
			a.log = a.newLogger()
			if isTerminal(a.stdout) && isTerminal(a.stderr) && !a.jsonLog && !cmd.Flags().Changed("log-level") {
				a.log = slog.New(newTerminalLog(&a.warnings, a.progress.note))
			}
			return refusePlaceholders(cmd)
		},
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print the results as JSON Lines")
	root.PersistentFlags().StringVar(&logLevel, "log-level", "info", "log from this `level` up, for kmend and its plugins: trace, debug, info, warn or error; "+
		"without this flag, a terminal gets only the warnings, after the results")
	root.PersistentFlags().StringVar(&logFormat, "log-format", "text", "write the log on standard error in this `format`: text or json")
	root.SetFlagErrorFunc(explainFlagError)
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.AddCommand(a.commands()...)
	arrangeHelp(root)
	return root
}

// execute runs the command that args name. Whatever cobra rejects before a
// command has started is wrong usage.
func (a *app) execute(ctx context.Context, args []string) error {
	root := a.rootCommand()
	root.SetArgs(withDefaultCommand(root, args))
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && a.log == nil {
		return explain.Usagef("%s\nsee: %s --help", strings.TrimSpace(strings.ReplaceAll(err.Error(), "\t", "  ")), cmd.CommandPath())
	}
	return withWorkingDir(err)
}

// withDefaultCommand reads flags without a command as "rewrite", the way that
// kafka-record-updater is called, and "version" as the flag.
func withDefaultCommand(root *cobra.Command, args []string) []string {
	if slices.Equal(args, []string{"version"}) {
		return []string{"--version"}
	}
	if len(args) == 0 || !strings.HasPrefix(args[0], "-") {
		return append([]string{}, args...) // cobra takes nil to mean os.Args
	}
	if cmd, _, _ := root.Find(args); cmd != root && !onlyFlags(root, args) {
		return args
	}
	own := []string{"-h", "--help", "-v", "--version"}
	if slices.Contains(own, args[0]) {
		return args
	}
	return append([]string{"rewrite"}, args...)
}

// onlyFlags reports whether every word is one of rewrite's flags or its value.
// cobra alone would find a command in "--dry-run --topic stream".
func onlyFlags(root *cobra.Command, args []string) bool {
	rewrite, _, _ := root.Find([]string{"rewrite"})
	for i := 0; i < len(args); i++ {
		name, isFlag := strings.CutPrefix(args[i], "--")
		name, _, hasValue := strings.Cut(name, "=")
		flag := rewrite.Flag(name)
		if !isFlag || flag == nil {
			return false
		}
		if !hasValue && flag.NoOptDefVal == "" {
			i++
		}
	}
	return true
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

func buildCommit() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	return "unknown"
}
