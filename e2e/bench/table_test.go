package bench

import (
	"fmt"
	"io"
	"strconv"
	"testing"
)

// A figure is one line of the table.
type figure struct {
	work, peer   string
	unit         string
	ours, theirs float64 // theirs is 0 where there is no peer
	goal         goal
}

// A goal says how two values make a ratio, and what that should be. Zero bounds mean none.
type goal struct {
	ratio      func(ours, theirs float64) float64
	words      string // a format for the ratio
	floor, aim float64
	falls      bool // a lower ratio is better
}

// timesLess wants ours to be a fraction of theirs.
func timesLess(floor, aim float64) goal {
	return goal{ratio: func(ours, theirs float64) float64 { return theirs / ours }, words: "%s× less", floor: floor, aim: aim}
}

// timesAtLeast wants ours to be a multiple of theirs.
func timesAtLeast(floor, aim float64) goal {
	return goal{ratio: func(ours, theirs float64) float64 { return ours / theirs }, words: "%s×", floor: floor, aim: aim}
}

// timesAtMost bounds ours as a multiple of theirs.
func timesAtMost(ceiling, aim float64) goal {
	g := timesAtLeast(ceiling, aim)
	g.falls = true
	return g
}

// under bounds a value that has no peer.
func under(ceiling float64) goal {
	return goal{ratio: func(ours, _ float64) float64 { return ours }, words: "under %s", floor: ceiling, aim: ceiling, falls: true}
}

func (f figure) verdict() string {
	g := f.goal
	if g.floor == 0 {
		return ""
	}
	meets := func(bound float64) bool {
		ratio := g.ratio(f.ours, f.theirs)
		return ratio == bound || (ratio < bound) == g.falls
	}
	switch {
	case meets(g.aim):
		return "aim met"
	case meets(g.floor):
		return "required met"
	}
	return "**missed**"
}

func (f figure) String() string {
	g := f.goal
	var theirs, ratio, wanted string
	if f.theirs != 0 {
		theirs, ratio = digits(f.theirs), fmt.Sprintf(g.words, digits(g.ratio(f.ours, f.theirs)))
	}
	if g.floor != 0 {
		wanted = fmt.Sprintf(g.words, digits(g.floor))
	}
	if g.aim != g.floor {
		wanted += fmt.Sprintf(", %s×", digits(g.aim))
	}
	return fmt.Sprintf("| %s, %s | %s | %s | %s | %s | %s | %s |", f.work, f.unit, digits(f.ours), f.peer, theirs, ratio, wanted, f.verdict())
}

// digits rounds to three significant ones.
func digits(x float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}

var table []figure

// report adds a line to the table. A miss is a result, and fails nothing.
func report(b *testing.B, f figure) {
	b.ReportMetric(0, "ns/op")
	fmt.Println(f)
	table = append(table, f)
}

func printTable(w io.Writer) {
	if len(table) == 0 {
		return
	}
	fmt.Fprint(w, "\n| Work | kmend | Peer | Its figure | Ratio | Required, aim | Result |\n|---|---|---|---|---|---|---|\n")
	for _, f := range table {
		fmt.Fprintln(w, f)
	}
}

func TestVerdicts(t *testing.T) {
	for _, c := range []struct {
		figure
		want string
	}{
		{figure{"CPU", "Connect", "µs", 1, 10.04, timesLess(4, 10)}, "| CPU, µs | 1 | Connect | 10 | 10× less | 4× less, 10× | aim met |"},
		{figure{"CPU", "Connect", "µs", 2, 10, timesLess(4, 10)}, "| CPU, µs | 2 | Connect | 10 | 5× less | 4× less, 10× | required met |"},
		{figure{"Rate", "Connect", "k/s", 290, 100, timesAtLeast(3, 5)}, "| Rate, k/s | 290 | Connect | 100 | 2.9× | 3×, 5× | **missed** |"},
		{figure{"CPU", "one", "s", 3.1, 1, timesAtMost(3, 1.5)}, "| CPU, s | 3.1 | one | 1 | 3.1× | 3×, 1.5× | **missed** |"},
		{figure{"CPU", "one", "s", 3, 1, timesAtMost(3, 1.5)}, "| CPU, s | 3 | one | 1 | 3× | 3×, 1.5× | required met |"},
		{figure{"Peak", "", "MiB", 1234, 0, under(256)}, "| Peak, MiB | 1230 |  |  |  | under 256 | **missed** |"},
		{figure{"CPU", "one", "s", 3, 2, timesAtMost(0, 0)}, "| CPU, s | 3 | one | 2 | 1.5× |  |  |"},
	} {
		if got := c.String(); got != c.want {
			t.Errorf("got  %s\nwant %s", got, c.want)
		}
	}
}
