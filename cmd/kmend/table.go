package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"unicode/utf8"
)

const (
	// terminalWidth is the number of columns within which a table stays on a terminal.
	terminalWidth = 100
	// rowsOnTerminal leaves room on a screen for the verdict and the next step.
	rowsOnTerminal = 12
	columnGap      = 2
	// minNameWidth keeps enough of a shortened name to recognise it by.
	minNameWidth = 12
)

// table is rows of equal length. The first has the headings.
type table [][]string

func (t *table) add(cells ...any) {
	var row []string
	for _, cell := range cells {
		row = append(row, fmt.Sprint(cell))
	}
	*t = append(*t, row)
}

func (t table) String() string {
	var text strings.Builder
	aligned := tabwriter.NewWriter(&text, 0, 0, columnGap, ' ', 0)
	for _, row := range t {
		_, _ = fmt.Fprintln(aligned, strings.Join(row, "\t")) // a strings.Builder takes everything
	}
	_ = aligned.Flush()
	return text.String()
}

// fitWidth shortens the cells of the first nameColumns columns until the table fits a terminal.
func (t table) fitWidth(nameColumns int) {
	widths := make([]int, len(t[0]))
	for _, row := range t {
		for i, cell := range row {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	total := columnGap * (len(widths) - 1)
	for _, width := range widths {
		total += width
	}
	for ; total > terminalWidth; total-- {
		widest := 0
		for i := range nameColumns {
			if widths[i] > widths[widest] {
				widest = i
			}
		}
		widths[widest] = max(widths[widest]-1, minNameWidth)
	}
	for _, row := range t {
		for i := range nameColumns {
			row[i] = shortened(row[i], widths[i])
		}
	}
}

// shortened cuts out the middle of a name, since names differ most at their ends.
func shortened(name string, width int) string {
	letters := []rune(name)
	if len(letters) <= width {
		return name
	}
	head := (width - 1) / 2
	tail := width - 1 - head
	return string(letters[:head]) + "…" + string(letters[len(letters)-tail:])
}
