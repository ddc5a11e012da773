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

// A file is what the tables of one CSV file share.
type file struct {
	Options
	parser *event.Parser
	clock  *clock
	// The decimal marks that --decimal gave, and that the file's first rows show.
	given, inFile marks
	habits        map[string]*habit // by the column's name
}

// A habit is how a column spells its cells.
type habit struct {
	marks   marks
	numbers bool
	hexIDs  bool
}

func newFile(o Options, parser *event.Parser) *file {
	given := map[string]marks{"point": point, ".": point, "comma": comma, ",": comma}[o.Decimal]
	return &file{Options: o, parser: parser, clock: newClock(o), given: given, habits: map[string]*habit{}}
}

// A table turns the rows under one header into events.
type table struct {
	*file
	layout
	fault    error // what is wrong with the header, if anything
	values   []int // the columns of values, in order of name
	inColumn []*habit
	zone     *time.Location // of times that name none
	// zoneName is an abbreviation in the header, such as CET, that no zone explains.
	zoneName string
}

func newTable(f *file, l layout) *table {
	t := &table{file: f, layout: l, inColumn: make([]*habit, len(l.names))}
	for i, name := range l.names {
		t.inColumn[i] = cmp.Or(f.habits[name], &habit{})
		if len(f.habits) < event.MaxValues {
			f.habits[name] = t.inColumn[i]
		}
		if i != l.device && i != l.time && i != l.origin && i != l.more {
			t.values = append(t.values, i)
		}
	}
	slices.SortFunc(t.values, func(a, b int) int { return strings.Compare(l.names[a], l.names[b]) })
	timeNames := cellAt(l.names, l.time) + " " + cellAt(l.names, l.date)
	t.zone = zoneIn(timeNames, cmp.Or(f.Location, time.UTC))
	if t.zone == time.UTC && zoneIn(timeNames, nil) == nil {
		t.zoneName = abbreviationInName.FindString(timeNames)
	}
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
	if t.fault != nil || len(cells) > len(t.names) {
		return
	}
	for i, cell := range cells {
		if i != t.device && i != t.date {
			h := t.inColumn[i]
			n := readNumeral(cell)
			h.marks |= n.shows()
			h.numbers = h.numbers || n.isNumber()
			h.hexIDs = h.hexIDs || isHexID(cell)
			t.inFile |= h.marks
		}
	}
	text, _ := t.timeText(cells)
	t.clock.learn(text)
}

func (t *table) event(cells []string) (e event.Event, err error) {
	if err := cmp.Or(t.fault, t.checkWidth(cells)); err != nil {
		return e, err
	}
	if slices.ContainsFunc(cells, func(c string) bool { return !utf8.ValidString(c) }) {
		return e, fmt.Errorf("the row is %w", errEncoding)
	}
	e.Device = cmp.Or(textAt(cells, t.device), t.Device)
	if e.Device == "" {
		return e, fmt.Errorf("%w: the cell under %s is empty", event.ErrNoDevice, t.names[t.device])
	}
	when, usesDate := t.timeText(cells)
	e.Time, err = t.readTime(when, cells)
	if err != nil {
		return e, fmt.Errorf("%s: %w", t.names[t.time], err)
	}
	e.Origin = textAt(cells, t.origin)
	e.Values = make([]event.Value, 0, min(len(t.values), len(cells)))
	for _, i := range t.values {
		cell := cellAt(cells, i)
		if cell != "" && (i != t.date || !usesDate) {
			json, err := t.value(cell, i)
			if err != nil {
				return e, fmt.Errorf("%s: %w", t.names[i], err)
			}
			e.Values = append(e.Values, event.Value{Name: t.names[i], JSON: json})
		}
	}
	if cell := cellAt(cells, t.more); cell != "" {
		more, err := event.New(e.Device, e.Time, jsontext.Value(unescaped(cell)))
		if err != nil {
			return e, fmt.Errorf("%s: %w", moreColumn, err)
		}
		e.Values = append(e.Values, more.Values...)
		sortValues(e.Values)
	}
	e.Values = t.parser.Drop(e.Values)
	return e, e.Validate()
}

var (
	timeOfDay = regexp.MustCompile(`^\d\d?:\d\d`)
	// A spreadsheet may give a date a time of day that means nothing.
	midnight = regexp.MustCompile(`[ T]0?0:00(:00)?$`)
	// A spreadsheet shows 1772600767250 as 1.7726E+12, and saves what it shows.
	roundedEpoch = regexp.MustCompile(`^\d\.\d{1,7}E\+\d\d$`)
)

// timeText joins the date column to a time column that has only the time of day.
func (t *table) timeText(cells []string) (text string, usesDate bool) {
	text = textAt(cells, t.time)
	switch {
	case t.date < 0 || text == "":
		return text, false
	case t.date == t.time && t.Start.IsZero():
		return expandDay(text), false
	case t.date != t.time && (t.DateField != "" || timeOfDay.MatchString(text)):
		return expandDay(midnight.ReplaceAllString(textAt(cells, t.date), "")) + " " + text, true
	}
	return text, false
}

func (t *table) readTime(text string, cells []string) (time.Time, error) {
	if text == "" {
		return time.Time{}, event.ErrNoTime
	}
	if t.isExport() {
		stored, err := time.Parse(time.RFC3339, text)
		if err == nil {
			return stored.UTC(), nil
		}
	}
	if !strings.Contains(text, ":") {
		number, err := t.number(text, t.time)
		switch {
		case err != nil:
			return time.Time{}, err
		case number == "":
			err = t.checkNotMidnight(text, cells)
		case t.Start.IsZero() && roundedEpoch.MatchString(number):
			err = fmt.Errorf("%s has lost its last digits: format the column as a plain number and save again", text)
		}
		if err != nil {
			return time.Time{}, err
		}
		text = cmp.Or(number, text)
	}
	if t.zoneName != "" {
		if d, ok := splitDate(text); ok && d.offset == "" {
			return time.Time{}, fmt.Errorf("the header's zone %s is %w: give --timezone", t.zoneName, errAmbiguous)
		}
	}
	return t.clock.read(text, t.zone)
}

// checkNotMidnight refuses a date alone when another cell may be its time of day.
func (t *table) checkNotMidnight(text string, cells []string) error {
	other := slices.IndexFunc(cells, timeOfDay.MatchString)
	if other < 0 || t.DateField != "" {
		return nil
	}
	if _, isDate := splitDate(text); !isDate {
		return nil
	}
	const format = "a date beside the time of day in %[2]q is %[3]w: " +
		"give --date-field %[1]q --time-field %[2]q, or for midnight --date-field %[1]q alone"
	return fmt.Errorf(format, t.names[t.time], t.names[other], errAmbiguous)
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
	if t.inColumn[column].hexIDs && couldBeHexID(cell) && !t.isExport() {
		return quote(text), nil
	}
	number, err := t.number(cell, column)
	if number == "" && err == nil && (t.inColumn[column].numbers || cell[0] >= utf8.RuneSelf) {
		number, err = t.number(usualSpelling(cell), column)
	}
	if number != "" || err != nil {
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
	mark := cmp.Or(t.given, t.inColumn[column].marks, t.inFile)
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
	commaSeparated := t.delimiter == ',' && t.inColumn[column].marks != comma
	noEvidence := t.delimiter != ';' && mark == 0
	plain := n.point == cell && t.given == 0 && (commaSeparated || noEvidence)
	switch {
	case mark == point, plain:
		return n.point, nil
	case mark == comma:
		return n.comma, nil
	}
	return "", fmt.Errorf("the number %q is %w: give --decimal point for %s or --decimal comma for %s",
		cell, errAmbiguous, n.point, n.comma)
}
