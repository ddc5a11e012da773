package eventfile

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hotshard/hotshard/event"
)

// A table turns the rows of one CSV file into events.
type table struct {
	layout
	clock  *clock
	values []int // the columns of values, in order of name
	// The decimal marks that --decimal gave, and that the file's first rows show.
	given, inFile marks
	inColumn      []marks
}

func newTable(l layout, o Options) *table {
	t := &table{layout: l, clock: newClock(o), inColumn: make([]marks, len(l.names))}
	t.given = map[string]marks{"point": point, ".": point, "comma": comma, ",": comma}[o.Decimal]
	for i := range l.names {
		if i != l.device && i != l.time && i != l.origin && i != l.more {
			t.values = append(t.values, i)
		}
	}
	slices.SortFunc(t.values, func(a, b int) int { return strings.Compare(l.names[a], l.names[b]) })
	return t
}

func cellAt(cells []string, i int) string {
	if i < 0 || i >= len(cells) {
		return ""
	}
	return cells[i]
}

func textAt(cells []string, i int) string {
	text, _ := cellText(cellAt(cells, i))
	return text
}

// learn notes how a row spells its numbers and its date.
func (t *table) learn(cells []string) {
	for i, cell := range cells {
		if i != t.device && i != t.date {
			t.inColumn[i] |= readNumeral(cell).shows()
			t.inFile |= t.inColumn[i]
		}
	}
	if text, _ := t.timeText(cells); t.clock.DateOrder == "" && !isoDate.MatchString(text) {
		if d, ok := splitDate(text); ok {
			t.clock.learn(d)
		}
	}
}

func (t *table) event(cells []string) (e event.Event, err error) {
	if slices.ContainsFunc(cells, func(c string) bool { return !utf8.ValidString(c) }) {
		return e, fmt.Errorf("the row is %w", errEncoding)
	}
	if e.Device = cmp.Or(textAt(cells, t.device), t.clock.Device); e.Device == "" {
		return e, fmt.Errorf("%w: the cell under %s is empty", event.ErrNoDevice, t.names[t.device])
	}
	when, usesDate := t.timeText(cells)
	if e.Time, err = t.readTime(when); err != nil {
		return e, fmt.Errorf("%s: %w", t.names[t.time], err)
	}
	e.Origin = textAt(cells, t.origin)
	e.Values = make([]event.Value, 0, min(len(t.values), len(cells)))
	for _, i := range t.values {
		if cell := cellAt(cells, i); cell != "" && (i != t.date || !usesDate) {
			json, err := t.value(cell, i)
			if err != nil {
				return e, fmt.Errorf("%s: %w", t.names[i], err)
			}
			e.Values = append(e.Values, event.Value{Name: t.names[i], JSON: json})
		}
	}
	if cell := cellAt(cells, t.more); cell != "" {
		more, err := event.New(e.Device, e.Time, jsontext.Value(cell))
		if err != nil {
			return e, fmt.Errorf("%s: %w", moreColumn, err)
		}
		e.Values = append(e.Values, more.Values...)
		slices.SortFunc(e.Values, func(a, b event.Value) int { return strings.Compare(a.Name, b.Name) })
	}
	return e, e.Validate()
}

var (
	isoDate   = regexp.MustCompile(`^\d{4}-`)
	timeOfDay = regexp.MustCompile(`^\d\d?:\d\d`)
	// A spreadsheet shows 1772600767250 as 1.7726E+12, and saves what it shows.
	roundedEpoch = regexp.MustCompile(`^\d\.\d{1,7}E\+\d\d$`)
)

// timeText joins the date column to a time column that has only the time of day.
func (t *table) timeText(cells []string) (text string, usesDate bool) {
	text = textAt(cells, t.time)
	if t.date >= 0 && timeOfDay.MatchString(text) {
		return textAt(cells, t.date) + " " + text, true
	}
	return text, false
}

func (t *table) readTime(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, event.ErrNoTime
	}
	if !strings.Contains(text, ":") {
		number, err := t.number(text, t.time)
		if err != nil {
			return time.Time{}, err
		}
		if t.clock.Start.IsZero() && roundedEpoch.MatchString(number) {
			return time.Time{}, fmt.Errorf("%s has lost its last digits: format the column as a plain number and save again", text)
		}
		text = cmp.Or(number, text)
	}
	return t.clock.read(text)
}

// value returns the JSON of a cell that is not empty.
func (t *table) value(cell string, column int) (string, error) {
	text, marked := cellText(cell)
	if marked {
		return quote(text), nil
	}
	if json, ok := literal(cell); ok {
		return json, nil
	}
	if number, err := t.number(cell, column); number != "" || err != nil {
		return number, err
	}
	return quote(text), nil
}

// number returns the JSON of a cell that is a number, and otherwise "".
func (t *table) number(cell string, column int) (string, error) {
	n := readNumeral(cell)
	if n.point == n.comma {
		return n.point, nil
	}
	mark := cmp.Or(t.given, t.inColumn[column], t.inFile)
	switch n.shows() {
	case point:
		return n.point, nil
	case comma:
		// Among commas and decimal points, a quoted "1,2" is a list.
		if t.given == point || t.given == 0 && t.delimiter == ',' && t.inFile&point != 0 {
			return "", nil
		}
		return n.comma, nil
	}
	// 1.234 is what it seems, unless something points to decimal commas.
	plain := n.point == cell && t.given == 0 && (t.delimiter == ',' && t.inColumn[column] != comma || t.delimiter != ';' && mark == 0)
	switch {
	case mark == point, plain:
		return n.point, nil
	case mark == comma:
		return n.comma, nil
	}
	return "", fmt.Errorf("the number %q is %w: give --decimal point for %s or --decimal comma for %s", cell, errAmbiguous, n.point, n.comma)
}
