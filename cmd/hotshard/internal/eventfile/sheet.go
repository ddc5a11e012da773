package eventfile

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"
)

// maxSheetBytes bounds a sheet, which is read whole so that it can be checked before any of it is used.
const maxSheetBytes = 64 << 20

// A Column is one that [ReadSheet] looks for.
type Column struct {
	// Names are what its header may say, in any letter case. The first one present counts.
	Names []string
	// Flag is the flag that gives it another name.
	Flag     string
	Optional bool
	// Number makes its cells come back as JSON numbers, however the file spells them.
	Number bool
}

// A SheetRow is one row under the header.
type SheetRow struct {
	Line int
	// Cells has one text for each column that was asked for, "" if it is empty.
	Cells []string
	// Err concerns only this row. Its cells may then be incomplete.
	Err error
}

// ReadSheet returns some columns of a CSV file that holds anything but events. It
// takes the encodings, separators, titles and numbers that [Read] takes. Of the
// options it uses Encoding and Decimal.
func ReadSheet(r io.Reader, columns []Column, o Options) ([]SheetRow, error) {
	text, err := readWhole(r, o)
	if err != nil {
		return nil, err
	}
	if strings.TrimSpace(text) == "" {
		return nil, errors.New("the file is empty")
	}
	l, indexes, err := findHeader(text, columns)
	if err != nil {
		return nil, err
	}
	numbers := newTable(newFile(o, nil), l)
	var found []row
	n := 0
	for r := range rows(strings.NewReader(text), l.delimiter) {
		if r.cells == nil {
			return nil, r.err
		}
		n++
		if n <= l.skip || slices.Equal(r.cells, l.header) {
			continue
		}
		r.err = cmp.Or(r.err, l.checkWidth(r.cells))
		if !utf8.Valid(r.text) {
			return nil, fmt.Errorf("line %d is %w", r.line, errEncoding)
		}
		r.cells = slices.Clone(r.cells)
		found = append(found, r)
		for i, index := range indexes {
			if index >= 0 && columns[i].Number {
				numbers.inColumn[index].marks |= readNumeral(cellAt(r.cells, index)).shows()
			}
		}
	}

	sheet := make([]SheetRow, len(found))
	for n, r := range found {
		sheet[n] = SheetRow{Line: r.line, Cells: make([]string, len(columns)), Err: r.err}
		for i, index := range indexes {
			cell := textAt(r.cells, index)
			if columns[i].Number && cell != "" {
				number, err := sheetNumber(numbers, cell, index)
				if err != nil {
					return nil, fmt.Errorf("line %d: %w", r.line, err)
				}
				cell = cmp.Or(number, cell)
			}
			sheet[n].Cells[i] = cell
		}
	}
	return sheet, nil
}

// sheetNumber takes a quoted "1,200" among commas for a thousand and more: a
// spreadsheet that has decimal commas separates its cells with semicolons.
func sheetNumber(t *table, cell string, column int) (string, error) {
	n := readNumeral(cell)
	if t.given == 0 && t.delimiter == ',' && t.inColumn[column].marks&comma == 0 && n.point != "" {
		return n.point, nil
	}
	return t.number(cell, column)
}

func readWhole(r io.Reader, o Options) (string, error) {
	decoded, _, err := openText(r, o)
	if err != nil {
		return "", err
	}
	raw, err := io.ReadAll(io.LimitReader(decoded, maxSheetBytes+1))
	if len(raw) > maxSheetBytes {
		return "", fmt.Errorf("the file is over %d MB; split it", maxSheetBytes>>20)
	}
	text := string(raw)
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return text, err
}

// findHeader returns the layout under the first row that has the columns, and
// where each of them is, or -1.
func findHeader(text string, columns []Column) (layout, []int, error) {
	delimiters, _ := delimitersOf(text)
	var nearest layout
	lacking := len(columns) + 1
	for _, delimiter := range delimiters {
		for l := range headerCandidates(text, delimiter) {
			l.assign(Options{})
			indexes, missing := l.locate(columns)
			if len(missing) == 0 {
				return l, indexes, l.checkUnique(indexes)
			}
			if len(missing) < lacking || len(missing) == lacking && len(l.header) > len(nearest.header) {
				nearest, lacking = l, len(missing)
			}
		}
	}
	_, missing := nearest.locate(columns)
	return layout{}, nil, fmt.Errorf("no column of %.200q is named %s; add a header, or name the column with %s",
		strings.Join(nearest.header, string(nearest.delimiter)), strings.Join(missing[0].Names, " or "),
		missing[0].Flag)
}

func (l *layout) locate(columns []Column) (indexes []int, missing []Column) {
	for _, column := range columns {
		index := l.find(column.Names...)
		indexes = append(indexes, index)
		if index < 0 && !column.Optional {
			missing = append(missing, column)
		}
	}
	return indexes, missing
}

func (l *layout) checkUnique(indexes []int) error {
	for _, index := range indexes {
		if index < 0 {
			continue
		}
		if slices.Contains(slices.Delete(slices.Clone(l.loose), index, index+1), l.loose[index]) {
			return fmt.Errorf("two columns are named %.60q: rename one", l.names[index])
		}
	}
	return nil
}
