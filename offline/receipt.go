package offline

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline/internal/receipt"
)

// ReceiptOptions ask for a JSON record of what a run read and did. It holds no
// secret, key, pattern, setting or plugin's message, and no hash to test a guess against.
type ReceiptOptions struct {
	// Path is the file to write; "" asks for none. Only an earlier receipt is replaced.
	Path string
	// Version is that of the program.
	Version string
	// Plugins are the chain's steps.
	Plugins []host.Step
}

// withReceipt does the work of a run, and returns its summary. A run that got
// as far as reading leaves a receipt even if it then fails.
func (r *run) withReceipt(command string, o ReceiptOptions, chain Chain, work func() error) (Summary, error) {
	if o.Path == "" {
		err := work()
		r.report.summary.OtherBrokers = r.otherBrokers(r.cluster(nil))
		return r.report.result(), err
	}
	plugins, err := hashPlugins(o.Plugins)
	if err != nil {
		return Summary{}, err
	}
	tag, err := r.selectionTagger(chain)
	if err != nil {
		return Summary{}, err
	}
	var logDirs []string
	for _, dir := range r.dirs {
		logDirs = append(logDirs, dir.RealPath())
	}
	file, err := receipt.Reserve(o.Path, logDirs)
	if err != nil {
		return Summary{}, explain.Usagef("--receipt %q: %w", o.Path, err)
	}
	r.report.detailed = true
	started := time.Now()
	err = work()
	cluster := r.cluster(tag)
	r.report.summary.OtherBrokers = r.otherBrokers(cluster)
	summary := r.report.result()
	if errors.Is(err, explain.ErrUsage) || errors.Is(err, explain.ErrRefused) && summary.Visited == 0 {
		file.Abandon()
		return summary, err
	}
	doc := r.describe(summary)
	doc.Program, doc.Command, doc.Plugins, doc.Outcome = o.Version, command, plugins, outcome(command, summary, err)
	doc.Started, doc.Finished, doc.Cluster = started.UTC(), time.Now().UTC(), cluster
	if writeErr := file.Write(doc); writeErr != nil {
		err = errors.Join(err, fmt.Errorf("the %s has ended (%s, %d records changed), but its receipt could not be written: %w",
			command, doc.Outcome, summary.Changed, writeErr))
	}
	return summary, err
}

func outcome(command string, s Summary, err error) receipt.Outcome {
	switch {
	case err != nil:
		return receipt.Failed
	case len(s.Problems) > 0:
		return receipt.Incomplete
	case s.Matched > 0 && (command == "scan" || s.DryRun):
		return receipt.Found
	}
	return receipt.Clean
}

func hashPlugins(steps []host.Step) ([]receipt.Plugin, error) {
	plugins, sums := []receipt.Plugin{}, map[string]string{}
	for _, step := range steps {
		if sums[step.Path] == "" {
			file, err := os.Open(step.Path)
			if err != nil {
				return nil, fmt.Errorf("a plugin cannot be hashed for the receipt: %w", err)
			}
			sum := sha256.New()
			_, err = io.Copy(sum, file)
			if err = errors.Join(err, file.Close()); err != nil {
				return nil, fmt.Errorf("a plugin cannot be hashed for the receipt: %w", err)
			}
			sums[step.Path] = hex.EncodeToString(sum.Sum(nil))
		}
		plugins = append(plugins, receipt.Plugin{Name: step.Plugin, Version: step.Version, Path: step.Path, SHA256: sums[step.Path]})
	}
	return plugins, nil
}

func (r *run) describe(s Summary) receipt.Receipt {
	sel := r.selector
	doc := receipt.Receipt{
		DryRun: s.DryRun, BrokerRunning: s.BrokerRunning, Counts: receipt.Counts(s.Counts), Problems: map[string]int64{},
		BatchesSwitched: s.BatchesSwitched, SegmentsGrown: s.SegmentsGrown, RecordsBlanked: s.RecordsBlanked,
		Selection: receipt.Selection{
			Topics: set(sel.Topics), TopicRegex: sel.TopicRegex, Partitions: set(sel.Partitions), OffsetMin: sel.OffsetMin, OffsetMax: sel.OffsetMax,
			Keys: len(sel.keys), Secrets: len(set(sel.Secrets)), Regexes: len(set(sel.Regexes)),
		},
	}
	for _, c := range sel.where {
		doc.Selection.Where = append(doc.Selection.Where, receipt.Condition(c.result()))
	}
	if sel.Since != "" {
		doc.Selection.Since = &sel.since
	}
	if sel.Until != "" {
		doc.Selection.Until = &sel.until
	}
	for reason, n := range s.Problems {
		doc.Problems[string(reason)] = n
	}

	folders := map[string]*receipt.Partition{} // by path
	byDir := map[string][]*receipt.Partition{}
	folderOf := func(p *partition) *receipt.Partition {
		if folders[p.Path()] == nil {
			folder := &receipt.Partition{Topic: p.Topic, Number: p.Number, Folder: p.Folder, Tiered: p.policy.tiered, Files: []receipt.File{}}
			if id, ok := p.TopicID(); ok {
				folder.TopicRef = topicRef(id)
			}
			folders[p.Path()], byDir[p.Dir.Path] = folder, append(byDir[p.Dir.Path], folder)
		}
		return folders[p.Path()]
	}
	for _, p := range r.report.partitions {
		folderOf(p)
	}
	for _, file := range r.report.files {
		folder := folderOf(file.partition)
		folder.Files, folder.EndOffset = append(folder.Files, describeFile(file)), max(folder.EndOffset, file.end)
	}
	for _, dir := range r.dirs {
		doc.LogDirs = append(doc.LogDirs, receipt.LogDir{
			Path: dir.RealPath(), ClusterID: dir.ClusterID, NodeID: dir.NodeID, DirectoryID: dir.DirectoryID,
			Partitions: append([]*receipt.Partition{}, byDir[dir.Path]...),
		})
	}
	return doc
}

func describeFile(file *segmentFile) receipt.File {
	t := &file.tally
	f := receipt.File{
		Name: file.name, Bytes: file.size, Complete: t.whole && t.faults == 0, Counts: receipt.Counts(t.Counts),
		Matched: t.matched, Changed: t.changed,
	}
	if file.opened != nil {
		f.Bytes = file.opened.Size()
	}
	if t.any {
		f.Read = &t.decoded
	}
	return f
}
