package eventfile

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/hotshard/hotshard/event"
)

// maxTitleRows is how many rows with content may stand above the header.
const maxTitleRows = 100

// The columns that the CSV writer adds to those of the values.
const (
	deviceColumn = "deviceId"
	timeColumn   = "ts"
	originColumn = "_origin"
	moreColumn   = "_more" // a JSON object of the values that have no column
)

// A layout is where a CSV file keeps what.
type layout struct {
	delimiter rune
	header    []string // as the file spells it
	names     []string
	skip      int // rows with content, up to and including the header
	// Indexes of the columns that are not values; -1 if absent.
	device, time, date, origin, more int
}

var sepLine = regexp.MustCompile(`(?i)^"?sep=([,;|:\t ])"?[,;\t]*\r?\n`)

func newCSVReader(r io.Reader, delimiter rune) *csv.Reader {
	c := csv.NewReader(r)
	c.Comma, c.FieldsPerRecord, c.LazyQuotes = delimiter, -1, true
	c.TrimLeadingSpace = delimiter != '\t'
	return c
}

// trimRow trims each cell, and drops the empty ones at the end.
func trimRow(cells []string) []string {
	width := 0
	for i := range cells {
		if cells[i] = strings.TrimSpace(cells[i]); cells[i] != "" {
			width = i + 1
		}
	}
	return cells[:width]
}

// findLayout tries each delimiter on the first rows. The header is the row that
// names a time and a device, or failing that the widest.
func findLayout(sample string, o Options) (layout, error) {
	delimiters, first := ",;\t|", 0
	if m := sepLine.FindStringSubmatch(sample); m != nil {
		delimiters, first = m[1], 1
	}
	var best layout
	bestScore := -1
	for _, delimiter := range delimiters {
		r := newCSVReader(strings.NewReader(sample), delimiter)
		for n := 0; n <= maxTitleRows; {
			cells, err := r.Read()
			if err != nil {
				break
			}
			if cells = trimRow(cells); len(cells) == 0 {
				continue
			}
			n++
			l := layout{delimiter: delimiter, header: cells, skip: n}
			score := min(len(cells), 1<<20) + l.assign(o)<<20
			if len(o.Columns) > 0 { // the delimiter is the one that gives that many cells
				l.header, l.skip = o.Columns, first
				l.assign(o)
				score = 1<<20 - max(len(cells)-len(o.Columns), len(o.Columns)-len(cells))
			}
			if n > first && score > bestScore {
				best, bestScore = l, score
			}
		}
	}
	if bestScore < 0 {
		return best, io.EOF
	}
	return best, best.check(o)
}

// assign finds the special columns, and returns how many of device and time.
func (l *layout) assign(o Options) (found int) {
	l.names = make([]string, len(l.header))
	for i, cell := range l.header {
		l.names[i], _ = cellText(cell)
	}
	devices, times := o.config().DeviceFields(), o.config().TimeFields()
	if !o.ExactFields && len(l.names) >= 2 && l.names[0] == deviceColumn && l.names[1] == timeColumn { // as written by CSVWriter
		devices, times = append(devices, deviceColumn), append(times, timeColumn)
	}
	if o.TimeField == "" {
		times = append(times, "datetime", "date/time", "date")
	}
	l.device, l.time, l.date = l.find(devices...), l.find(times...), -1
	if date := l.find("date"); date != l.time {
		l.date = date
	}
	l.origin, l.more = slices.Index(l.names, originColumn), slices.Index(l.names, moreColumn)
	return min(l.device+1, 1) + min(l.time+1, 1)
}

var wordBreaks = strings.NewReplacer(" ", "", "_", "", "-", "", "\u00a0", "")

// find returns the column with the first of names. "Device ID" is deviceId.
func (l *layout) find(names ...string) int {
	for _, name := range names {
		if i := slices.Index(l.names, name); i >= 0 {
			return i
		}
		name = wordBreaks.Replace(name)
		if i := slices.IndexFunc(l.names, func(n string) bool { return strings.EqualFold(wordBreaks.Replace(n), name) }); i >= 0 {
			return i
		}
	}
	return -1
}

func (l *layout) check(o Options) error {
	shown := strings.Join(l.header, string(l.delimiter))
	switch {
	case !utf8.ValidString(shown):
		return fmt.Errorf("the header %.120q is %w", shown, errEncoding)
	case l.time < 0 && len(o.Columns) == 0 && slices.ContainsFunc(l.header, func(c string) bool { return readNumeral(c).isNumber() }):
		return fmt.Errorf("found no header, only rows such as %.120q: name the columns with --columns, such as --columns ts,temperature,humidity", shown)
	case l.time < 0:
		return fmt.Errorf("%w: no column of %.200q is named %s; name it with --time-field, or use --columns if the file has no header",
			event.ErrNoTime, shown, strings.Join(o.config().TimeFields(), " or "))
	case l.device < 0 && o.Device == "":
		return fmt.Errorf("%w: no column of %.200q is named %s; name it with --device-field, or give one with --device",
			event.ErrNoDevice, shown, strings.Join(o.config().DeviceFields(), " or "))
	case len(l.names) > event.MaxValues+len(reservedColumns):
		return fmt.Errorf("%w: the header has %d columns, and an event may have %d values", event.ErrLimit, len(l.names), event.MaxValues)
	case l.device == l.time:
		return errors.New("the device and the time cannot be the same column")
	}
	seen := make(map[string]bool, len(l.names))
	for i := range l.names {
		if l.header[i] == "" {
			l.names[i] = fmt.Sprintf("column%d", i+1)
		}
		if seen[l.names[i]] {
			return fmt.Errorf("two columns are named %.60q: rename one", l.names[i])
		}
		seen[l.names[i]] = true
	}
	return nil
}
