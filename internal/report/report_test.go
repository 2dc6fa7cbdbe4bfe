package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/html"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/receipt"
	"github.com/kmend/kmend/internal/testlog"
)

var noon = time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)

// onDisk returns the receipt of a run on one of three brokers, which each hold every partition. Partition 1 has the hits.
func onDisk(command string, broker, partitions, hour int, hits int64) *receipt.Receipt {
	r := &receipt.Receipt{
		Kind: "kmend-receipt", Version: 1, Program: "2.0.0", Command: command, Scope: findings.Disk, Outcome: findings.Clean,
		Started: noon.Add(time.Duration(hour) * time.Hour), Finished: noon.Add(time.Duration(hour)*time.Hour + time.Minute),
		Selection: receipt.Selection{Topics: []string{"pay"}, Secrets: 2}, Timelines: map[string]findings.Timeline{},
		Counts:  findings.Counts{Visited: 100 * int64(partitions), Matched: hits},
		Cluster: &receipt.Cluster{ID: "c", Topics: []receipt.Topic{{Name: "pay", Ref: "ref"}}},
		LogDirs: []receipt.LogDir{{Path: "/data", ClusterID: "c", NodeID: strconv.Itoa(broker)}},
	}
	if command == "rewrite" {
		r.Changed = hits
	} else if hits > 0 {
		r.Outcome = findings.Matches
	}
	if hits > 0 {
		r.Timelines["pay"] = findings.Timeline{First: noon.UnixMilli() - 16*3600_000, Last: noon.UnixMilli() - 1, Bins: []int64{0: 1, 15: hits - 1}}
	}
	for n := range int32(partitions) {
		file := receipt.File{Complete: true, Counts: findings.Counts{Visited: 100}}
		if n == 1 {
			file.Counts.Matched = hits
			file.Counts.Changed = r.Changed
		}
		folder := &receipt.Partition{Topic: "pay", TopicRef: "ref", Number: n, Folder: fmt.Sprint("pay-", n), EndOffset: 100, Files: []receipt.File{file}}
		r.LogDirs[0].Partitions = append(r.LogDirs[0].Partitions, folder)
		for id := range int32(3) {
			r.Cluster.Topics[0].Replicas = append(r.Cluster.Topics[0].Replicas, receipt.Replica{Partition: n, Broker: id + 1})
		}
	}
	return r
}

func pageOf(t *testing.T, receipts ...*receipt.Receipt) *html.Node {
	t.Helper()
	folder := t.TempDir()
	var paths []string
	for i, r := range receipts {
		text, err := json.Marshal(r)
		testlog.Must(t, err)
		paths = append(paths, filepath.Join(folder, fmt.Sprint(i, ".json")))
		testlog.Write(t, paths[i], text)
	}
	all, err := receipt.ReadAll(paths)
	testlog.Must(t, err)
	return render(t, Input{Receipts: all, Coverage: receipt.Cover(all)})
}

// render also checks what must hold of every page: it runs nothing, loads nothing, and links only to its own parts.
func render(t *testing.T, in Input) *html.Node {
	t.Helper()
	var out bytes.Buffer
	testlog.Must(t, in.Render(&out))
	page, err := html.Parse(&out)
	testlog.Must(t, err)
	elements := strings.Fields("html head meta title style body header section h1 h2 h3 p a ul li div br em strong code bdi table thead tbody tr th td svg rect line text")
	for n := range page.Descendants() {
		if n.Type == html.ElementNode && !slices.Contains(elements, n.Data) {
			t.Errorf("the page has the element %s", n.Data)
		}
		if n.Type == html.TextNode && strings.ContainsFunc(n.Data, func(r rune) bool { return r != '\n' && !strconv.IsGraphic(r) }) {
			t.Errorf("the page has a control character in %q", n.Data)
		}
		for _, a := range n.Attr {
			brokenLink := a.Key == "href" && len(find(page, strings.TrimPrefix(a.Val, "#"))) != 1
			if brokenLink || a.Key == "src" || strings.HasPrefix(a.Key, "on") || strings.Contains(a.Val, "NaN") {
				t.Errorf("the page has the attribute %v", a)
			}
		}
	}
	return page
}

// find returns the elements that have a name as their tag, id or class.
func find(root *html.Node, name string) (found []*html.Node) {
	named := func(a html.Attribute) bool {
		return (a.Key == "id" || a.Key == "class") && slices.Contains(strings.Fields(a.Val), name)
	}
	for n := range root.Descendants() {
		if n.Type == html.ElementNode && (n.Data == name || slices.ContainsFunc(n.Attr, named)) {
			found = append(found, n)
		}
	}
	return found
}

func textOf(root *html.Node) string {
	var text strings.Builder
	for n := range root.Descendants() {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
		}
	}
	return text.String()
}

func rowsOf(page *html.Node, table string) (rows []string) {
	for _, n := range find(page, table) {
		for _, row := range find(n, "tr")[1:] {
			var cells []string
			for _, cell := range find(row, "td") {
				cells = append(cells, textOf(cell))
			}
			rows = append(rows, strings.Join(cells, "|"))
		}
	}
	return rows
}

func wantRows(t *testing.T, page *html.Node, table string, want ...string) {
	t.Helper()
	if got := rowsOf(page, table); !slices.Equal(got, want) {
		t.Errorf("the table %s has\n%s\nwant\n%s", table, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func wantText(t *testing.T, page *html.Node, part string, want ...string) {
	t.Helper()
	var got string
	for _, n := range find(page, part) {
		got += textOf(n)
	}
	for _, text := range want {
		if !strings.Contains(got, text) {
			t.Errorf("%s lacks %q in\n%s", part, text, got)
		}
	}
}

func TestARecordCountsOnceOnEachReplicaHoweverManyRunsSawIt(t *testing.T) {
	var all []*receipt.Receipt
	for broker := 1; broker <= 3; broker++ {
		dry := onDisk("rewrite", broker, 3, 1, 7)
		dry.DryRun = true
		dry.Outcome = findings.Matches
		rewrite := onDisk("rewrite", broker, 3, 2, 7)
		all = append(all, onDisk("scan", broker, 3, 3, 0), onDisk("scan", broker, 3, 0, 7), dry, rewrite, rewrite)
	}
	page := pageOf(t, all...)

	wantText(t, page, "verdict", "Clean", "9 of 9", "copies: 21; changed: 21; known to remain: 0", "Receipts: 12")
	wantRows(t, page, "servers", "1|3|0|300|7|7|0", "2|3|0|300|7|7|0", "3|3|0|300|7|7|0", "All|9|0|900|21|21|0")
	periods := rowsOf(page, "periods")
	if periods[0] != "2026-03-01 20:00:00|2026-03-01 21:00:00|3" || !strings.HasSuffix(periods[15], "|18") || periods[16] != "All|21" || len(find(page, "rect")) != 2 {
		t.Errorf("the chart has %d bars for %q", len(find(page, "rect")), periods)
	}
}

func TestEachReplicaHasTheStateOfTheVerdict(t *testing.T) {
	edited := onDisk("scan", 2, 2000, 1, 4)
	edited.Outcome = findings.Clean
	other := onDisk("rewrite", 3, 2, 2, 9)
	other.Selection.OffsetMin = new(int64(5))
	page := pageOf(t, onDisk("rewrite", 1, 2000, 0, 4), edited, other)

	wantText(t, page, "h1", "Not shown to be clean")
	wantText(t, page, "verdict", "2000 of 6000", "copies: 8; changed: 4; known to remain: 4")
	wantText(t, page, "run", "its own numbers contradict", "does not count as evidence")
	wantRows(t, page, "replicas",
		"pay|0, 2–1999|1|199,900|0|0|0|1|Clean",
		"pay|0, 2–1999|2|199,900|0|0|0|2|None seen; run not clean",
		"pay|0–1999|3|not examined|A server has no receipt that counts",
		"pay|1|1|100|4|4|0|1|Clean",
		"pay|1|2|100|4|0|4|2|Records remain",
		"pay|0|3|100|0|0|0|3|None left",
		"pay|1|3|100|9|9|0|3|None left")
}

func TestRewriteThatFailedAndWasResumed(t *testing.T) {
	failed := onDisk("rewrite", 1, 2, 0, 10)
	failed.Outcome = findings.Failed
	failed.LogDirs[0].Partitions[1].Files[0].Counts.Changed = 6
	resumed := onDisk("rewrite", 1, 2, 1, 10)
	resumed.LogDirs[0].Partitions[1].Files[0].Counts = findings.Counts{Matched: 10, Resumed: 6, Changed: 4}

	wantText(t, pageOf(t, failed), "verdict", "copies: 10; changed: 6; known to remain: 4")
	wantText(t, pageOf(t, resumed), "verdict", "copies: 10; changed: 10; known to remain: 0")
	wantText(t, pageOf(t, failed, resumed), "verdict", "copies: 10; changed: 10; known to remain: 0")
}

func TestBackupIsToldBesideACleanVerdict(t *testing.T) {
	rewrite := onDisk("rewrite", 1, 2, 0, 3)
	rewrite.OutOfSight = []string{"encrypted values", "the backup /b"}
	rewrite.Backup = "/b"
	page := pageOf(t, rewrite, onDisk("scan", 1, 2, 1, 0), onDisk("scan", 2, 2, 1, 0), onDisk("scan", 3, 2, 1, 0))

	wantText(t, page, "verdict", "Clean", "Kept by run 1: the file /b of server 1")
	wantText(t, page, "reach-list", "by run 1: encrypted values", "the backup /b")
	if text := textOf(find(page, "backups")[0]); strings.Contains(text, "encrypted") {
		t.Errorf("the backups are %q", text)
	}
}

func TestUndoReopensTheCopiesOfItsServer(t *testing.T) {
	undo := &receipt.Receipt{
		Kind: "kmend-receipt", Version: 1, Command: "undo", Scope: findings.Disk, Outcome: findings.Matches, Started: noon.Add(time.Hour), Finished: noon.Add(time.Hour),
		LogDirs: []receipt.LogDir{{Path: "/data", ClusterID: "c", NodeID: "1"}}, Undone: &findings.Undone{Restored: 2},
	}
	other := onDisk("scan", 1, 1, 0, 0)
	other.Selection.Rules = []string{"card"}
	receipts := []*receipt.Receipt{onDisk("rewrite", 1, 1, 0, 0), onDisk("scan", 2, 1, 0, 0), onDisk("scan", 3, 1, 0, 0), undo}
	page := pageOf(t, append(receipts, other)...)
	for _, table := range find(page, "replicas") {
		if text := textOf(table); strings.Count(text, "has been put back") != 1 {
			t.Errorf("the copies are %q", text)
		}
	}
	page = pageOf(t, receipts...)
	wantText(t, page, "h1", "Not shown to be clean")
	wantText(t, page, "body", "Run 4. Undo: put back", "Groups of records that were put back: 2")
	wantText(t, pageOf(t, undo), "h1", "Not shown to be clean")
	wantText(t, pageOf(t, append(receipts, onDisk("rewrite", 1, 1, 2, 0))...), "h1", "Clean")
}

func TestPurgeIsShownAndIsNoEvidenceOfDisks(t *testing.T) {
	purge := onDisk("purge", 1, 1, 0, 5)
	purge.Scope = findings.Served
	purge.Outcome = findings.Clean
	purge.LogDirs = nil
	purge.Cluster = nil
	purge.Selection = receipt.Selection{Rules: []string{"card"}, IDs: &findings.Condition{Listed: 1200, NeverSeen: 3}}
	purge.Served = &receipt.Served{ClusterID: "c", Partitions: []receipt.ServedPartition{{Topic: "pay", Complete: true, Counts: findings.Counts{Visited: 40}}}}
	purge.Purged = []findings.Purged{{Topic: "pay", Way: findings.Truncate, Starts: map[int32]int64{0: 60}}}
	page := pageOf(t, purge)

	wantText(t, page, "h1", "Not shown to be clean")
	wantText(t, page, "search", "does not count", "recognize: card", "list of 1,200", "Over the network")
	wantText(t, page, "run", "Clean as served", "identifiers that no record had: 3")
	wantRows(t, page, "purges", "1|Topic pay: the oldest records of 1 partition were deleted, up to the last one that was found.|5|"+
		"Clean as served: the cluster handed out nothing that was sought, but its disks may still hold it")
	wantRows(t, page, "replicas", "pay|0|any|40|0|0|0|1|None served; disks not seen")
	wantRows(t, page, "servers", "any|1|1|40|0|0|0")

	// The closing scan of a replace by key selects every record of the new topic.
	purge.Selection = receipt.Selection{Keys: 1}
	purge.Served.Partitions[0].Counts.Matched = 40
	purge.Purged = []findings.Purged{{Topic: "pay", Way: findings.Replace, Records: 40}}
	page = pageOf(t, purge)
	wantText(t, page, "purges", "The new topic was not searched")
	wantRows(t, page, "replicas", "pay|0|any|40|0|0|0|1|Not searched after the purge")
}

func TestRunThatDidNothingIsNotSaidToHaveActed(t *testing.T) {
	page := pageOf(t, onDisk("rewrite", 1, 2, 0, 0), onDisk("purge", 1, 2, 1, 0), onDisk("rewrite", 1, 2, 2, 1))
	wantText(t, page, "h3", "Run 1. Rewrite on disk, which counts no record as changed", "Run 2. Purge, which finished no topic", "Run 3. Rewrite: changed records")
}

func TestRelease1ReceiptHasNoChartAndSaysSo(t *testing.T) {
	all, err := receipt.ReadAll([]string{testlog.Root(t, "e2e", "fixtures", "release-1", "rewrite-secrets-clean.receipt.json")})
	testlog.Must(t, err)
	page := render(t, Input{Receipts: all, Coverage: receipt.Cover(all)})

	wantText(t, page, "verdict", "Clean", "copies: 29; changed: 29")
	wantText(t, page, "undated", "No chart has the records of run 1")
	wantText(t, page, "plugins", "redact", all[0].Receipt.Plugins[0].SHA256)
}

func TestChartOfOddTimelines(t *testing.T) {
	for _, c := range []struct {
		timeline findings.Timeline
		bars     int
	}{
		{findings.Timeline{First: 5, Last: 5, Bins: []int64{1, 0}}, 1},
		{findings.Timeline{Last: math.MaxInt64, Bins: []int64{1, 1 << 40}}, 2},
		{findings.Timeline{First: 9, Last: 5, Bins: []int64{1}}, 0},
		{findings.Timeline{Last: 500, Bins: []int64{math.MaxInt64, -1}}, 0},
		{findings.Timeline{}, 0},
	} {
		r := onDisk("scan", 1, 2, 0, 1)
		r.Timelines["pay"] = c.timeline
		if got := len(find(pageOf(t, r), "rect")); got != c.bars {
			t.Errorf("%v has %d bars, want %d", c.timeline, got, c.bars)
		}
	}
}

// fill puts text into every string beneath a value, so that a member which receipts gain later is tested too.
func fill(v reflect.Value, text string) {
	if !v.CanSet() {
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Int, reflect.Int64:
		v.SetInt(1)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem(), text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0), text)
	case reflect.Map:
		key, element := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key, text)
		fill(element, text)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, element)
	case reflect.Struct:
		for i := range v.NumField() {
			fill(v.Field(i), text)
		}
	}
}

func TestUsersTextStaysText(t *testing.T) {
	for _, command := range []string{"", "rewrite", "purge"} {
		var in Input
		fill(reflect.ValueOf(&in).Elem(), "</td><img src=x>&lt;\u202e\u2066\x1b\xff")
		if command != "" {
			in.Receipts[0].Receipt.Command = command
		}
		page := render(t, in)

		for _, part := range []string{"verdict", "gap-list", "printed", "reach-list", "search", "servers", "replicas", "plugins", "run"} {
			wantText(t, page, part, `</td><img src=x>&lt;\u202e\u2066\x1b\xff`)
		}
	}
}
