package main

import (
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/selection"
)

// selectionFlags choose records, the same way for every command. Numbers are kept
// as text, so that "010" is ten and an absent flag is not zero.
type selectionFlags struct {
	topics, partitions                   []string
	regex, offsetMin, offsetMax          string
	since, until                         string
	keys, keyFiles, secretFiles, regexes []string
	where, whereIn                       []string
	maskGroup                            string
	detect, fields, skipFields           []string
	absentOK                             []string
	missingOK, exact                     bool
	column                               string
	ids                                  idFlags
}

// registerPartitions adds the flags that take a partition whole or not at all.
func (f *selectionFlags) registerPartitions(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.topics, "topic", nil, "select this `topic`; repeatable, or a comma list (default: all topics)")
	flags.StringVar(&f.regex, "topic-regex", "", "select the topics whose whole name matches this regular `expression`")
	flags.StringArrayVar(&f.partitions, "partition", nil, "select the partition with this `number`; repeatable, or a comma list (default: all partitions)")
	flags.BoolVar(&f.missingOK, "missing-ok", false, "accept that a topic or partition of the selection is not there (default: fail)")
}

func (f *selectionFlags) register(cmd *cobra.Command) {
	f.registerPartitions(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.offsetMin, "offset-min", "", "select records from this `offset` on, inclusive")
	flags.StringVar(&f.offsetMax, "offset-max", "", "select records up to this `offset`, inclusive")
	flags.StringVar(&f.since, "since", "", "select records with a timestamp from this `time` on: 2026-03-01T14:30:00Z, a UTC day such as 2026-03-01, or a duration ago such as 36h or 7d")
	flags.StringVar(&f.until, "until", "", "select records with a timestamp up to this `time`, inclusive: 2026-03-01T14:30:00Z, a whole UTC day such as 2026-03-01, or a duration ago such as 36h or 7d")
	flags.StringArrayVar(&f.keys, "key", nil, "select records whose key is exactly this `text`; repeatable")
	flags.StringArrayVar(&f.keyFiles, "key-file", nil, "select records whose key is exactly a line of this `file` (- is standard input); repeatable")
	flags.StringArrayVar(&f.secretFiles, "secret-file", nil, "select records whose key, value or headers hold a line of this `file`, raw or encoded (- is standard input); repeatable")
	flags.StringArrayVar(&f.regexes, "regex", nil, "select records whose key, value or headers match this regular `expression`, in Go's syntax; repeatable")
	flags.StringArrayVar(&f.where, "where", nil, "select records by a field of their value, as `PATH=VALUE`, such as customer.id=7; the field must be exactly VALUE; repeatable")
	flags.StringArrayVar(&f.whereIn, "where-in", nil, "select records by a field of their value, as `PATH=FILE`; the field must be a line of FILE (- is standard input); repeatable")
	if cmd.Name() == "verify" { // it checks whole segments, and takes these only because release 1 did
		for _, name := range []string{"since", "until", "key", "key-file", "secret-file", "regex", "where", "where-in"} {
			cmd.Flag(name).Hidden = true
		}
		return
	}
	flags.StringArrayVar(&f.detect, "detect", nil, "select records in which these built-in `rules` find something: secrets, personal, or names that kmend detectors lists; repeatable, or a comma list")
	flags.StringVar(&f.maskGroup, "mask-group", "", "count and mask only the group with this `name` in each match of --regex, written as (?P<name>...)")
	flags.StringArrayVar(&f.fields, "fields", nil, "limit --secret-file, --regex, --detect and --id-file to these `paths` of the value; repeatable, or a comma list (default: the whole record)")
	flags.StringArrayVar(&f.skipFields, "skip-fields", nil, "keep --secret-file, --regex, --detect and --id-file away from these `paths` of the value; repeatable, or a comma list")
	flags.StringVar(&f.column, "column", "", "read every list of keys, ids, secrets or values as a table such as CSV, and take the column with this `heading` (default: one item a line)")
	if cmd.Name() != "redrive" { // it does not erase
		f.ids.register(cmd)
	}
	flags.StringArrayVar(&f.absentOK, "absent-ok", nil, "accept that records lack this `path` of --where, --fields or a plugin's setting, and do not report it as unknown; repeatable, or a comma list")
	flags.BoolVar(&f.exact, "exact", false, "do not report records that have a listed key, id or value in another spelling, or an id inside a longer text; they stay unselected")
}

// selector reads the flags and their files. If no flag selects topics, those of
// config do; it may be nil.
func (f *selectionFlags) selector(cmd *cobra.Command, config host.Config) (*selection.Selector, error) {
	spec := selection.Spec{
		TopicRegex: strings.TrimSpace(f.regex), Since: strings.TrimSpace(f.since), Until: strings.TrimSpace(f.until),
		Keys: slices.Clone(f.keys), Regexes: f.regexes, MissingOK: f.missingOK, AbsentOK: f.absentOK, Exact: f.exact,
		Fields: f.fields, SkipFields: f.skipFields, Detect: f.detect, MaskGroup: strings.TrimSpace(f.maskGroup),
	}
	// An empty flag, as from an unset shell variable, must never widen the selection.
	for flag, empty := range map[string]bool{
		"topic-regex": spec.TopicRegex == "", "since": spec.Since == "", "until": spec.Until == "",
		"column": strings.TrimSpace(f.column) == "", "mask-group": spec.MaskGroup == "",
		"key": slices.Contains(f.keys, ""), "regex": slices.Contains(f.regexes, ""),
	} {
		if empty && cmd.Flags().Changed(flag) {
			return nil, explain.Usagef("--%s is empty", flag)
		}
	}
	if err := f.addContent(&spec, cmd); err != nil {
		return nil, err
	}
	if err := f.addPlaces(&spec, cmd); err != nil {
		return nil, err
	}
	if err := f.ids.addTo(&spec, cmd); err != nil {
		return nil, err
	}
	if len(spec.Topics) == 0 && spec.TopicRegex == "" {
		spec.Topics = config.List("topics")
		spec.TopicRegex = config["topics.regex"]
	}
	return selection.New(spec, time.Now())
}

func (f *selectionFlags) addContent(spec *selection.Spec, cmd *cobra.Command) error {
	lists := selection.Lists{KeyFiles: f.keyFiles, SecretFiles: f.secretFiles, IDFiles: f.ids.files, Column: strings.Join(strings.Fields(f.column), " ")}
	for i, pair := range slices.Concat(f.where, f.whereIn) {
		path, value, _ := strings.Cut(pair, "=")
		switch {
		case value == "": // the pair is not quoted, as it may name a person
			return explain.Usagef("--where takes PATH=VALUE and --where-in PATH=FILE, and one of them has nothing after '='")
		case i < len(f.where):
			spec.Where = append(spec.Where, selection.Condition{Path: path, Values: [][]string{{value}}})
		default:
			lists.WhereIn = append(lists.WhereIn, selection.ValueFile{Path: path, File: value})
		}
	}
	return lists.AddTo(spec, cmd.InOrStdin())
}

func (f *selectionFlags) addPlaces(spec *selection.Spec, cmd *cobra.Command) (err error) {
	if spec.Topics, err = commaLists("--topic", f.topics...); err != nil {
		return err
	}
	partitions, err := commaLists("--partition", f.partitions...)
	if err != nil {
		return err
	}
	for _, text := range partitions {
		n, err := strconv.ParseInt(text, 10, 32)
		if err != nil {
			return explain.Usagef("--partition %q is not a partition number", text)
		}
		spec.Partitions = append(spec.Partitions, int32(n))
	}
	if spec.OffsetMin, err = numberFlag(cmd, "offset-min", f.offsetMin); err != nil {
		return err
	}
	spec.OffsetMax, err = numberFlag(cmd, "offset-max", f.offsetMax)
	return err
}

func numberFlag(cmd *cobra.Command, name, text string) (*int64, error) {
	if !cmd.Flags().Changed(name) {
		return nil, nil
	}
	n, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if err != nil {
		return nil, explain.Usagef("--%s %q is not a whole number", name, text)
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
