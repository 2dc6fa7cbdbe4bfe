package receipt

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
)

// Options ask for a receipt.
type Options struct {
	// Path is the file to write. Only an earlier receipt is replaced.
	Path string
	// Version is that of the program.
	Version string
	// Plugins are the chain's steps.
	Plugins []host.Step
}

// Writer makes the receipt of one run.
type Writer struct {
	// Kept is the path of the copy that was made of an earlier purge's receipt, or "".
	Kept   string
	target *Target
	// begun has the fields that are known before the run.
	begun Receipt
}

// Begin makes sure, before a run reads anything, that its receipt can be written.
// logDirs are the real paths of those that it will read, if any.
func Begin(o Options, command string, scope findings.Scope, selector *selection.Selector, logDirs []string) (*Writer, error) {
	plugins, err := hashPlugins(o.Plugins)
	if err != nil {
		return nil, fmt.Errorf("a plugin cannot be hashed for the receipt: %w", err)
	}
	var keyRef string
	if ids := selector.IDs(); ids != nil && ids.List.Key() != nil {
		if keyRef, err = pseudonymKeyRef(ids.List.Key()); err != nil {
			return nil, err
		}
	}
	return begin(o, logDirs, Receipt{Command: command, Scope: scope, Selection: describeSelection(selector), Plugins: plugins, PseudonymKey: keyRef})
}

func begin(o Options, logDirs []string, begun Receipt) (*Writer, error) {
	target, err := reserve(o.Path, logDirs, kind)
	if err != nil {
		return nil, explain.Usagef("--receipt %q: %w", o.Path, err)
	}
	begun.Program = o.Version
	begun.Started = time.Now().UTC()
	begun.LogDirs = []LogDir{}
	kept, err := keepPurge(o.Path)
	if err != nil {
		target.Abandon()
		return nil, explain.Usagef("--receipt %q is the receipt of an earlier purge, and no copy of it can be kept: %w; choose another name", o.Path, err)
	}
	return &Writer{Kept: kept, target: target, begun: begun}, nil
}

// keepPurge copies the receipt at path if it tells of a purge that removed records, since no later run can tell of them.
// The copy's name has the time of that purge, so a repeat writes the same copy.
func keepPurge(path string) (string, error) {
	earlier, err := read(path)
	if err != nil || len(earlier.Receipt.Purged) == 0 {
		return "", nil //nolint:nilerr // an empty or cut file is evidence of nothing
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	name := path + "." + earlier.Receipt.Finished.UTC().Format("20060102T150405.000Z")
	target, err := reserve(name, nil, kind)
	if err != nil {
		return "", err
	}
	return name, target.Write(func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	})
}

// Finish writes the receipt of a run that ended with runErr, which may be nil, and
// returns the error that the run now ends with. describe adds what was read. A run
// that got as far as reading leaves a receipt even if it then fails.
func (w *Writer) Finish(result findings.Result, runErr error, describe func(*Receipt)) error {
	counts := result.Counts()
	if errors.Is(runErr, explain.ErrUsage) || errors.Is(runErr, explain.ErrRefused) && counts.Visited == 0 {
		w.target.Abandon()
		return runErr
	}
	r := w.begun
	r.Finished = time.Now().UTC()
	r.DryRun = result.Facts.Purpose == findings.Show
	r.Outcome = result.Facts.Verdict()
	r.Counts = counts
	r.Fitting = result.Fitting
	r.Problems = result.Facts.Problems
	r.Selection.Where = result.Conditions
	if result.IDs != nil {
		r.Selection.IDs = result.IDs
	}
	if result.Keys != nil {
		r.Selection.KeysNeverSeen = result.Keys.NeverSeen
	}
	r.OutOfSight = result.OutOfSight
	r.Timelines = map[string]findings.Timeline{}
	maps.Copy(r.Timelines, result.Timelines)
	for _, path := range result.Paths {
		path.Nearest = nil
		r.Paths = append(r.Paths, path)
	}
	describe(&r)
	if err := w.target.writeReceipt(r); err != nil {
		return errors.Join(runErr, fmt.Errorf("the %s has ended (%s, %d records changed), but its receipt could not be written: %w",
			r.Command, r.Outcome, counts.Changed, err))
	}
	return runErr
}

func describeSelection(selector *selection.Selector) Selection {
	spec := selector.Spec()
	s := Selection{
		Topics: selection.Distinct(spec.Topics), TopicRegex: spec.TopicRegex, Partitions: selection.Distinct(spec.Partitions),
		OffsetMin: spec.OffsetMin, OffsetMax: spec.OffsetMax, Exact: spec.Exact, AbsentOK: spec.AbsentOK,
		Keys: len(selection.Distinct(spec.Keys)), Secrets: len(selection.Distinct(spec.Secrets)), Regexes: len(selection.Distinct(spec.Regexes)),
		Rules: selector.Rules(), MaskGroup: spec.MaskGroup,
	}
	s.IDs = selector.ListedIDs()
	s.Fields, s.SkipFields = selector.Narrowing()
	since, until := selector.Times()
	if spec.Since != "" {
		s.Since = &since
	}
	if spec.Until != "" {
		s.Until = &until
	}
	return s
}

func hashPlugins(steps []host.Step) ([]Plugin, error) {
	plugins := []Plugin{}
	sums := map[string]string{} // by path, as steps may share a binary
	for _, step := range steps {
		if sums[step.Path] == "" {
			sum, err := hashFile(step.Path)
			if err != nil {
				return nil, err
			}
			sums[step.Path] = sum
		}
		plugins = append(plugins, Plugin{Name: step.Plugin, Version: step.Version, Path: step.Path, SHA256: sums[step.Path]})
	}
	return plugins, nil
}

func hashFile(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}
