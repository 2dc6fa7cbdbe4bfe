package main

import (
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline"
)

// dataDirFlag names log dirs, the same way for every disk command.
type dataDirFlag struct{ values []string }

func (f *dataDirFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.values, "data-dir", nil, "a log dir, or a `folder` up to three levels above some; repeatable, or a comma list")
}

func (f *dataDirFlag) dirs() ([]string, error) {
	var dirs []string
	for _, value := range f.values {
		if _, err := os.Stat(value); err == nil { // its name may hold a comma
			dirs = append(dirs, value)
			continue
		}
		list, err := commaLists("--data-dir", value)
		if err != nil {
			return nil, err
		}
		dirs = append(dirs, list...)
	}
	return dirs, nil
}

// selectionFlags choose records on disk. Numbers are kept as text, so that
// "010" is ten and an absent flag is not zero.
type selectionFlags struct {
	topics, partitions          []string
	regex, offsetMin, offsetMax string
	missingOK                   bool
}

func (f *selectionFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.topics, "topic", nil, "select this `topic`; repeatable, or a comma list")
	flags.StringVar(&f.regex, "topic-regex", "", "select topics whose whole name matches this `pattern`")
	flags.StringArrayVar(&f.partitions, "partition", nil, "select this partition `number`; repeatable, or a comma list")
	flags.StringVar(&f.offsetMin, "offset-min", "", "select from this `offset` on, inclusive")
	flags.StringVar(&f.offsetMax, "offset-max", "", "select up to this `offset`, inclusive")
	flags.BoolVar(&f.missingOK, "missing-ok", false, "accept topics and partitions that these log dirs do not hold")
}

// selection falls back on the topics of a chain's file. An empty flag, as from
// an unset shell variable, is an error: it must never widen the selection.
func (f *selectionFlags) selection(cmd *cobra.Command, config host.Config) (s offline.Selection, err error) {
	s.MissingOK, s.TopicRegex = f.missingOK, strings.TrimSpace(f.regex)
	if cmd.Flags().Changed("topic-regex") && s.TopicRegex == "" {
		return s, explain.Usagef("--topic-regex is empty")
	}
	if s.Topics, err = commaLists("--topic", f.topics...); err != nil {
		return s, err
	}
	if len(s.Topics) == 0 && s.TopicRegex == "" {
		s.Topics, s.TopicRegex = config.List("topics"), config["topics.regex"]
	}
	partitions, err := commaLists("--partition", f.partitions...)
	if err != nil {
		return s, err
	}
	for _, text := range partitions {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return s, explain.Usagef("--partition %q is not a partition number", text)
		}
		s.Partitions = append(s.Partitions, int32(n))
	}
	if s.OffsetMin, err = offsetFlag(cmd, "offset-min", f.offsetMin); err != nil {
		return s, err
	}
	s.OffsetMax, err = offsetFlag(cmd, "offset-max", f.offsetMax)
	return s, err
}

func offsetFlag(cmd *cobra.Command, name, text string) (*int64, error) {
	if !cmd.Flags().Changed(name) {
		return nil, nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return nil, explain.Usagef("--%s %q is not an offset", name, text)
	}
	return &n, nil
}

func commaLists(flag string, values ...string) ([]string, error) {
	var items []string
	for _, value := range values {
		list := host.Config{flag: value}.List(flag)
		if len(list) == 0 {
			return nil, explain.Usagef("%s is empty", flag)
		}
		items = append(items, list...)
	}
	return items, nil
}
