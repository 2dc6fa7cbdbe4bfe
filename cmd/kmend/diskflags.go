package main

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline"
	"github.com/kmend/kmend/sdk/match"
)

// dataDirFlag names log dirs, the same way for every disk command.
type dataDirFlag struct{ values, brokerConfigs []string }

func (f *dataDirFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.values, "data-dir", nil, "a log dir, or a `folder` up to three levels above some; repeatable, or a comma list")
	cmd.Flags().StringArrayVar(&f.brokerConfigs, "broker-config", nil, "a broker's server.properties `file`, for its log dirs and defaults; repeatable, or a comma list")
}

func (f *dataDirFlag) paths() (dirs, brokerConfigs []string, err error) {
	if dirs, err = pathLists("--data-dir", f.values); err == nil {
		brokerConfigs, err = pathLists("--broker-config", f.brokerConfigs)
	}
	return dirs, brokerConfigs, err
}

func pathLists(flag string, values []string) ([]string, error) {
	var dirs []string
	for _, value := range values {
		if _, err := os.Stat(value); err == nil { // its name may hold a comma
			dirs = append(dirs, value)
			continue
		}
		list, err := commaLists(flag, value)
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
	topics, partitions                   []string
	regex, offsetMin, offsetMax          string
	since, until                         string
	keys, keyFiles, secretFiles, regexes []string
	where, whereIn                       []string
	missingOK                            bool
}

func (f *selectionFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.topics, "topic", nil, "select this `topic`; repeatable, or a comma list")
	flags.StringVar(&f.regex, "topic-regex", "", "select topics whose whole name matches this `pattern`")
	flags.StringArrayVar(&f.partitions, "partition", nil, "select this partition `number`; repeatable, or a comma list")
	flags.StringVar(&f.offsetMin, "offset-min", "", "select from this `offset` on, inclusive")
	flags.StringVar(&f.offsetMax, "offset-max", "", "select up to this `offset`, inclusive")
	flags.StringVar(&f.since, "since", "", "select from this `time` on: 2026-03-01T14:30:00Z, a UTC day, or a duration ago such as 7d")
	flags.StringVar(&f.until, "until", "", "select up to this `time`, inclusive")
	flags.StringArrayVar(&f.keys, "key", nil, "select records with exactly this key `text`; repeatable")
	flags.StringArrayVar(&f.keyFiles, "key-file", nil, "select records whose key is a line of this `file` (- is standard input)")
	flags.StringArrayVar(&f.secretFiles, "secret-file", nil, "select records that hold a line of this `file`, raw, escaped or in base64 (- is standard input)")
	flags.StringArrayVar(&f.regexes, "regex", nil, "select records whose key, value or a header matches this `pattern`; repeatable")
	flags.StringArrayVar(&f.where, "where", nil, "select records whose value has exactly this at a path, as `PATH=VALUE`; repeatable")
	flags.StringArrayVar(&f.whereIn, "where-in", nil, "the same for any line of a file, as `PATH=FILE` (- is standard input); repeatable")
	flags.BoolVar(&f.missingOK, "missing-ok", false, "accept topics and partitions that these log dirs do not hold")
}

// selection falls back on the topics of a chain's file. An empty flag, as from
// an unset shell variable, is an error: it must never widen the selection.
func (f *selectionFlags) selection(cmd *cobra.Command, config host.Config) (s offline.Selection, err error) {
	s.MissingOK, s.TopicRegex = f.missingOK, strings.TrimSpace(f.regex)
	s.Since, s.Until, s.Regexes = strings.TrimSpace(f.since), strings.TrimSpace(f.until), f.regexes
	for flag, empty := range map[string]bool{
		"topic-regex": s.TopicRegex == "", "since": s.Since == "", "until": s.Until == "",
		"key": slices.Contains(f.keys, ""), "regex": slices.Contains(f.regexes, ""),
	} {
		if empty && cmd.Flags().Changed(flag) {
			return s, explain.Usagef("--%s is empty", flag)
		}
	}
	if err = f.readLists(&s, cmd.InOrStdin()); err != nil {
		return s, err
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
	if s.OffsetMin, err = numberFlag(cmd, "offset-min", f.offsetMin); err != nil {
		return s, err
	}
	s.OffsetMax, err = numberFlag(cmd, "offset-max", f.offsetMax)
	return s, err
}

func (f *selectionFlags) readLists(s *offline.Selection, stdin io.Reader) (err error) {
	files := slices.Concat(f.keyFiles, f.secretFiles)
	for i, pair := range slices.Concat(f.where, f.whereIn) {
		path, value, _ := strings.Cut(pair, "=")
		if value == "" { // not quoted: it names a person
			return explain.Usagef("--where takes PATH=VALUE and --where-in PATH=FILE, and one of them has nothing after '='")
		}
		if s.Where = append(s.Where, offline.Condition{Path: path, Values: [][]string{{value}}}); i >= len(f.where) {
			files = append(files, value)
		}
	}
	if i := slices.Index(files, "-"); i >= 0 && slices.Contains(files[i+1:], "-") {
		return explain.Usagef("only one of --secret-file, --key-file and --where-in can read standard input")
	}
	for i := len(f.where); i < len(s.Where) && err == nil; i++ {
		s.Where[i].Values, err = readLists("--where-in", s.Where[i].Values[0], stdin, match.ParseLines)
	}
	if err == nil {
		var keys [][]string
		keys, err = readLists("--key-file", f.keyFiles, stdin, match.ParseLines)
		s.Keys = slices.Concat(keys...)
	}
	if s.Keys = append(s.Keys, f.keys...); err == nil {
		s.Secrets, err = readLists("--secret-file", f.secretFiles, stdin, match.ParseList)
	}
	return err
}

// maxListFile is the parser's limit. With one byte more, an endless input gets that limit's error.
const maxListFile = 64 << 20

// readLists names a file that cannot be opened by its number: what was typed
// may be the secret itself.
func readLists[T any](flag string, paths []string, stdin io.Reader, parse func([]byte) ([]T, error)) (items []T, err error) {
	for i, path := range paths {
		in := io.NopCloser(stdin)
		if path != "-" {
			if in, err = os.Open(path); err != nil {
				return nil, explain.Usagef("%s number %d: %w; give the path of a file with one item a line, or - for standard input", flag, i+1, errors.Unwrap(err))
			}
		}
		data, err := io.ReadAll(io.LimitReader(in, maxListFile+1))
		_ = in.Close()
		var list []T
		if err == nil {
			list, err = parse(data)
		}
		if err != nil {
			return nil, explain.Usagef("%s %q: %w", flag, path, err)
		}
		items = append(items, list...)
	}
	return items, nil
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
