package main

// The groups in which --help and the man pages list commands and flags.

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// helpGroup is a heading, and the names that stand beneath it in that order, with spaces between them.
type helpGroup struct{ title, names string }

var commandGroups = []helpGroup{
	{"Commands to find records", "scan dump detectors"},
	{"Commands to mend records on a broker's disk", "rewrite undo recover"},
	{"Commands to mend records through a cluster", "stream handback redrive purge"},
	{"Commands for damaged files", "verify repair"},
	{"Commands to go from broker to broker", "health receipts"},
	{"Commands for plugins, shells and help", "plugin completion help"},
}

// flagGroups has the flags of all commands, so that a name is in the same group wherever it is taken.
var flagGroups = []helpGroup{
	{"Source flags", `bootstrap-server data-dir broker-config from from-regex records command-config schema-registry schema-dir
		name group for-sink connect connect-config start-from-group from-beginning until-end wait leader-wait workers max-read-rate`},
	{"Selection flags", `topic topic-regex partition offset-min offset-max since until cause broker
		secret-file regex detect key key-file where where-in id-file
		column fields skip-fields mask-group exact missing-ok absent-ok`},
	{"Plugin flags", `updater set config property pseudonym-key-file strict-paths same-size plugin-path plugin-timeout lang`},
	{"Safety flags", `by dry-run diff diff-limit yes force backup max-records max-redrives live live-timeout exactly-once
		keep-offsets abandon if-lost if-no-fit keep-codec allow-key-change allow-internal reuse-pseudonyms`},
	{"Output flags", `to to-group merge only-selected by-key new-timestamps register-schemas listen
		receipt report id-report salvage decode markdown no-descriptions summary json log-level log-format`},
	{"Help flags", `help version`},
}

// groupedFlags returns a set for each group in which cmd has flags. A set's name is its title.
func groupedFlags(cmd *cobra.Command) []*pflag.FlagSet {
	var sets []*pflag.FlagSet
	for _, group := range flagGroups {
		set := pflag.NewFlagSet(group.title, pflag.ContinueOnError)
		set.SortFlags = false
		for name := range strings.FieldsSeq(group.names) {
			if flag := cmd.Flag(name); flag != nil {
				set.AddFlag(flag)
			}
		}
		if set.HasAvailableFlags() {
			sets = append(sets, set)
		}
	}
	return sets
}

type commandList struct {
	title    string
	commands []*cobra.Command
}

// groupedCommands returns the root's commands by job, and those of any other command as one list.
func groupedCommands(cmd *cobra.Command) []commandList {
	switch {
	case !cmd.HasSubCommands():
		return nil
	case cmd.HasParent():
		return []commandList{{"Commands", cmd.Commands()}}
	}
	var lists []commandList
	for _, group := range commandGroups {
		list := commandList{title: group.title}
		for name := range strings.FieldsSeq(group.names) {
			i := slices.IndexFunc(cmd.Commands(), func(sub *cobra.Command) bool { return sub.Name() == name })
			list.commands = append(list.commands, cmd.Commands()[i])
		}
		lists = append(lists, list)
	}
	return lists
}
