package selection

// Taking a list from one column of a table, for --column.

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kmend/kmend/sdk/textfile"
)

const (
	// maxTableHead is how far into a table its header may lie.
	maxTableHead = 1 << 20
	// maxTableRow bounds memory, since a row is read whole, and a quote that is never closed makes one row of all the rest.
	maxTableRow = 8 << 20
)

// A header is a row that has the column's heading, if the table is read with one separator.
type header struct {
	separator           rune
	column, cells, line int
	// headings counts the cells that have text. end is the byte at which the next row starts.
	headings, end int
}

// readColumn returns a list that has each cell of the column on the line where the table has it,
// so that the errors of the lists' parsers name the table's lines. Its own errors quote no cell.
// emptyRows counts the rows that have text but no item, each of which may stand for somebody who is then not sought.
func readColumn(in io.Reader, name string) (list []byte, emptyRows int, _ error) {
	table := bufio.NewReaderSize(textfile.NewReader(in), maxTableHead)
	head, err := table.Peek(maxTableHead)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, 0, err
	}
	var rest io.Reader = table
	if !bytes.Contains(head, []byte("\n")) { // as Excel for the Mac once wrote
		head = bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
		rest = lineFeeds{table}
	}
	h, err := findHeader(head, name)
	if err != nil {
		return nil, 0, err
	}
	linesBefore := bytes.Count(head[:h.end], []byte("\n"))
	if _, err := table.Discard(h.end); err != nil {
		return nil, 0, err
	}

	bounded := &io.LimitedReader{R: rest}
	rows := newTableReader(bounded, h.separator)
	for lines := 1; len(list) <= maxListFile; {
		const readAhead = 4096 // of a csv.Reader
		bounded.N = maxTableRow + readAhead
		row, err := rows.Read()
		if bounded.N == 0 {
			return nil, 0, fmt.Errorf("a row after line %d is larger than the limit of %d MiB; look for a quote that is not closed, or export fewer columns",
				max(lines, h.line), maxTableRow>>20)
		}
		if errors.Is(err, io.EOF) {
			break
		}
		if parse, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, 0, fmt.Errorf("line %d has a quote out of place; put that cell in quotes, and double each quote inside it", linesBefore+parse.StartLine)
		} else if err != nil {
			return nil, 0, err
		}
		line, _ := rows.FieldPos(0)
		line += linesBefore
		item, fault := h.itemOf(row, name)
		if fault != "" {
			return nil, 0, fmt.Errorf("line %d %s", line, fault)
		}
		if item == "" && len(withText(row)) > 0 && !isHeading(name)(row[h.column]) {
			emptyRows++
		}
		for ; lines < line; lines++ {
			list = append(list, '\n')
		}
		list = append(list, item...)
	}
	return list, emptyRows, nil
}

type lineFeeds struct{ io.Reader }

func (r lineFeeds) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	copy(p, bytes.ReplaceAll(p[:n], []byte("\r"), []byte("\n")))
	return n, err
}

func newTableReader(in io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(in)
	rows.Comma = separator
	rows.FieldsPerRecord = -1
	rows.TrimLeadingSpace = separator != '\t'
	rows.ReuseRecord = true
	return rows
}

// findHeader prefers a row with further headings, since a title may be the column's name alone.
func findHeader(head []byte, name string) (header, error) {
	var best header
	for _, separator := range ",;\t" {
		rows := newTableReader(bytes.NewReader(head), separator)
		for {
			row, err := rows.Read()
			if errors.Is(err, io.EOF) {
				break
			}
			column := slices.IndexFunc(row, isHeading(name))
			if err != nil || column < 0 { // a title need not be CSV
				continue
			}
			h := header{separator: separator, column: column, cells: len(row), headings: len(withText(row)), end: int(rows.InputOffset())}
			h.line, _ = rows.FieldPos(0)
			if slices.ContainsFunc(row[column+1:], isHeading(name)) {
				return h, fmt.Errorf("line %d has the heading %q twice; rename one of them", h.line, name)
			}
			if h.headings > 1 && best.headings > 1 && h.line == best.line {
				return h, fmt.Errorf("line %d has the heading %q both with %q and with %q as the separator; save the table with one of them", h.line, name, best.separator, separator)
			}
			if best.headings == 0 || h.headings > 1 && (best.headings == 1 || h.line < best.line) {
				best = h
			}
			if h.headings > 1 {
				break
			}
		}
	}
	if best.headings == 0 && len(head) == maxTableHead {
		return best, fmt.Errorf("no row has the heading %q in the first MiB, which is the limit; check --column, and that the table was saved as CSV and not as a workbook", name)
	}
	if best.headings == 0 {
		return best, fmt.Errorf("no row has the heading %q, with a comma, a semicolon or a tab as the separator; check --column, and that the table was saved as CSV and not as a workbook", name)
	}
	return best, nil
}

func isHeading(name string) func(cell string) bool {
	return func(cell string) bool { return strings.EqualFold(strings.Join(strings.Fields(cell), " "), name) }
}

func withText(row []string) []string {
	return slices.DeleteFunc(slices.Clone(row), func(cell string) bool { return strings.TrimSpace(cell) == "" })
}

// itemOf returns a row's line of the list, which is empty if the row has no item.
func (h header) itemOf(row []string, name string) (item, fault string) {
	switch {
	case len(row) != h.cells && len(withText(row)) == 0:
		return "", ""
	case len(row) > h.cells && len(withText(row[h.cells:])) > 0:
		return "", "has more cells than the header; put a cell that holds the separator in quotes"
	case len(row) <= h.column, len(row) == 1 && h.headings > 1:
		return "", "has fewer cells than the header; if it is a note or a total, remove it"
	}
	item = strings.TrimSpace(row[h.column])
	switch {
	case item == "NULL", item == `\N`, strings.EqualFold(item, name): // how databases export no value, and the header of a further page
		return "", ""
	case strings.ContainsAny(item, "\r\n"):
		return "", "has a line break in the column; give each item a row of its own"
	case h.headings > 1 && strings.ContainsAny(item, ",;\t|=:") && !strings.Contains(item, "E+"):
		// The quotes tell the lists' parsers that this is one item. A rounded number is for them to refuse.
		return `"` + strings.ReplaceAll(item, `"`, `""`) + `"`, ""
	}
	return item, ""
}
