package eventfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// maxUnitRows is how many rows of units and the like may follow a header.
const maxUnitRows = 3

var errAboveHeader = errors.New(
	"the row has a time, but stands above the header: move the header up, or name the columns with --columns")

// A sorter sorts the rows of a CSV file into readings and what stands around them:
// titles, headers, units and comments. Each new header starts a new table.
type sorter struct {
	*file
	table *table
	note  func(format string, args ...any)
	// untilHeader counts the rows that are left up to and including the first header.
	untilHeader int
	// known holds the rows around the first header, which come again in joined files.
	known    map[string]bool
	unitRows int // how many may yet follow the header
}

func newSorter(f *file, first layout, note func(string, ...any)) *sorter {
	s := &sorter{file: f, note: note, untilHeader: first.skip, known: map[string]bool{}}
	s.start(first, nil)
	return s
}

func (s *sorter) start(l layout, fault error) {
	s.table = newTable(s.file, l)
	s.table.fault = fault
	s.expectUnits()
}

func (s *sorter) expectUnits() {
	if len(s.Columns) == 0 {
		s.unitRows = maxUnitRows
	}
}

// isReading reports whether a row is meant as a reading of the current table.
func (s *sorter) isReading(r row) (bool, error) {
	t := s.table
	hasTime := t.fault == nil && s.looksLikeTime(textAt(r.cells, t.time))
	isComment := strings.HasPrefix(r.cells[0], "#")
	switch {
	case s.untilHeader > 0:
		s.untilHeader--
		s.known[joined(r.cells)] = true
		if s.untilHeader > 0 && hasTime && !isComment && len(r.cells) > max(t.time, t.device)+1 {
			return true, errAboveHeader
		}
		// An open quote may have taken rows of readings along.
		return r.err != nil && bytes.Contains(r.text, []byte("\n")), r.err
	case hasTime || r.err != nil:
	case slices.Equal(r.cells, t.header):
		s.expectUnits()
		return false, nil
	case s.startsTable(r), isComment, s.known[joined(r.cells)]:
		return false, nil
	case s.unitRows > 0 && t.fault == nil && t.areUnits(r.cells):
		s.unitRows--
		t.zone = zoneIn(cellAt(r.cells, t.time), t.zone)
		if len(s.known) < 2*maxTitleRows {
			s.known[joined(r.cells)] = true
			s.note("line %d is taken for the units of the columns, and left out", r.line)
		}
		return false, nil
	}
	s.unitRows = 0
	return true, r.err
}

func joined(cells []string) string { return strings.Join(cells, "\x00") }

// startsTable starts a new table if r is a header. Under one that lacks the time
// or the device, rows are refused: the old header would give them wrong names.
func (s *sorter) startsTable(r row) bool {
	// Campbell loggers give their time column the unit TS, which is also a name for one.
	isUnits := s.unitRows > 0 && cellAt(r.cells, s.table.time) == "TS"
	if len(s.Columns) > 0 || isUnits {
		return false
	}
	l := layout{delimiter: s.table.delimiter, header: slices.Clone(r.cells)}
	if l.assign(s.Options) == 0 || slices.ContainsFunc(r.cells, s.isClockReading) {
		return false // a title, such as "Date,2024-02-01"
	}
	err := l.check(s.Options)
	if err == nil {
		s.start(l, nil)
		return true
	}
	if s.known[joined(r.cells)] || slices.ContainsFunc(r.cells, isNumeral) || len(r.cells) < len(s.table.header) {
		return false
	}
	s.start(l, fmt.Errorf("under the header in line %d: %w", r.line, err))
	return true
}

func (s *sorter) isClockReading(cell string) bool { return !isNumeral(cell) && s.looksLikeTime(cell) }

// areUnits reports whether a row under the header has no device, no time and no number.
func (t *table) areUnits(cells []string) bool {
	device := cellAt(cells, t.device)
	if device != "" && !strings.ContainsAny(device[:1], "[(-") {
		return false
	}
	when := cellAt(cells, t.time)
	return !slices.ContainsFunc(cells, isNumeral) && (when == "" || !unicode.IsDigit(rune(when[0])))
}
