// Package eventfile reads events from JSON, JSON Lines and CSV files, and writes
// them as CSV, in memory that does not grow with the file. Its errors name the
// command line's flags.
package eventfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/hotshard/hotshard/event"
)

// sampleBytes is how much of a CSV file is searched for its header and habits.
const sampleBytes = 1 << 20

// Options say how to read a file. The zero value works.
type Options struct {
	Format      string         // --input-format: json, jsonl or csv; by default told from the content
	Encoding    string         // --encoding, such as windows-1252; by default UTF-8, or what a byte-order mark says
	Device      string         // --device: the device of rows that name none
	DeviceField string         // --device-field
	TimeField   string         // --time-field
	DateField   string         // --date-field: the column of the date, when TimeField has the time of day
	EventsField string         // --events-field
	DropFields  string         // --drop-fields
	MetricField string         // --metric-field: in a file with a row for each value, the value's name
	ValueField  string         // --value-field: and the value
	Location    *time.Location // --timezone: the zone of times that name none; nil is UTC
	Start       time.Time      // --start: the file's times count from here
	TimeUnit    time.Duration  // --time-unit: what 1 means after Start; a second by default
	Columns     []string       // --columns: the names for a CSV file with no header
	DateOrder   string         // --date-order: dmy, mdy or ymd
	Decimal     string         // --decimal: point or comma, or the character itself
	// ExactFields says that DeviceField and TimeField were given for this very
	// file, so that a CSV file without them is a mistake, and not an export.
	ExactFields bool
	// Now is the clock against which future times are wrong. Nil means time.Now.
	Now func() time.Time
	// Note, if set, is told what is left out of the file, or could be read better.
	Note func(text string)
}

func (o Options) note(format string, args ...any) {
	if o.Note != nil {
		o.Note(fmt.Sprintf(format, args...))
	}
}

// Validate reports what is wrong with o.
func (o Options) Validate() error {
	_, parserErr := event.NewParser(o.config())
	_, encodingErr := o.decoder()
	var unitErr, metricErr error
	if (o.MetricField == "") != (o.ValueField == "") {
		metricErr = errors.New("--metric-field and --value-field need each other")
	}
	if o.TimeUnit < 0 || o.TimeUnit > 0 && o.Start.IsZero() {
		unitErr = errors.New("--time-unit must be positive, and needs --start")
	}
	return errors.Join(parserErr, encodingErr, unitErr, metricErr,
		oneOf("--input-format", o.Format, "json", "jsonl", "csv"),
		oneOf("--date-order", o.DateOrder, "dmy", "mdy", "ymd"),
		oneOf("--decimal", o.Decimal, "point", "comma", ".", ","))
}

func oneOf(flag, value string, choices ...string) error {
	if value == "" || slices.Contains(choices, value) {
		return nil
	}
	return fmt.Errorf("%s is %q and must be one of %q", flag, value, choices)
}

func (o Options) config() event.Config {
	return event.Config{
		Device: o.Device, DeviceField: o.DeviceField, TimeField: o.TimeField,
		EventsField: o.EventsField, DropFields: o.DropFields, Location: o.Location,
	}
}

func (o Options) decoder() (transform.Transformer, error) {
	enc, err := htmlindex.Get(cmp.Or(o.Encoding, "utf-8"))
	if err != nil {
		return nil, fmt.Errorf("--encoding %q is unknown; try windows-1252 or utf-16le", o.Encoding)
	}
	if enc == unicode.UTF8 {
		enc = encoding.Nop // so that bad bytes are refused, not replaced
	}
	return unicode.BOMOverride(enc.NewDecoder()), nil
}

// A RowError is a bad row, with its line and text. Reading goes on after it.
type RowError = event.LineError

var (
	// errAmbiguous marks text with two meanings, between which only a flag can decide.
	errAmbiguous = errors.New("ambiguous")
	// errTimesInDoubt marks a time that is a little ahead, as a wrong zone makes all of them.
	errTimesInDoubt = errors.New("the file's other times are in doubt too")
)

type readings = iter.Seq2[event.Event, error]

// Read yields the events of a file, with their order. An error that is a
// [*RowError] concerns only its row. Any other is fatal, and is the last thing yielded.
func Read(r io.Reader, o Options) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		events, err := open(r, o)
		if err != nil {
			yield(event.Event{}, err)
			return
		}
		var sequencer event.Sequencer
		for e, err := range events {
			fatal := false
			if err != nil {
				fatal, err = explain(err)
			} else {
				e.Order = max(e.Order, sequencer.Next(e))
			}
			if !yield(e, err) || fatal {
				return
			}
		}
	}
}

func open(r io.Reader, o Options) (readings, error) {
	if err := o.Validate(); err != nil {
		return nil, err
	}
	config, clock := o.config(), newClock(o)
	config.ReadTime = func(text string) (time.Time, error) { return clock.read(text, o.Location) }
	parser, err := event.NewParser(config)
	if err != nil {
		return nil, err
	}
	events, err := decode(r, o, parser)
	if err != nil {
		return nil, err
	}
	if o.MetricField != "" {
		events = nameValues(events, o, parser)
	}
	return settleRepeatedHours(events), nil
}

// jsonStart matches an object or an array of them, also below comments or one other line.
var jsonStart = regexp.MustCompile(`^(\s*(//|#|/\*).*\n)*\s*(\{|\[\s*([{\]]|$))|^[^,;\t\n]*\n\s*(\[\s*)?\{\s*"`)

// decode tells JSON from CSV, and reads either.
func decode(r io.Reader, o Options, parser *event.Parser) (readings, error) {
	text, head, err := openText(r, o)
	switch {
	case err != nil:
		return nil, err
	case o.Format == "csv", o.Format == "" && !jsonStart.MatchString(head):
		return readCSV(text, o, parser)
	case o.DateField != "":
		return nil, errors.New("--date-field is for CSV, and this file is JSON")
	}
	return parser.Read(text), nil
}

// openText returns a file as UTF-8, and its start, or says why it is not text.
func openText(r io.Reader, o Options) (text *bufio.Reader, head string, err error) {
	decoder, err := o.decoder()
	if err != nil {
		return nil, "", err
	}
	text = bufio.NewReaderSize(transform.NewReader(r, decoder), sampleBytes)
	// Only what has arrived is looked at, so that JSON from a pipe flows at once.
	if _, err := text.Peek(1); err != nil && !errors.Is(err, io.EOF) {
		return nil, "", err
	}
	arrived, _ := text.Peek(text.Buffered())
	head = string(arrived)
	switch {
	case strings.HasPrefix(head, "PK\x03\x04"), strings.HasPrefix(head, "\xd0\xcf\x11\xe0"):
		err = errors.New("this is a workbook or an archive: save it as CSV, or unpack it")
	case strings.HasPrefix(head, "\x1f\x8b"):
		err = errors.New("this file is compressed: pipe it through gunzip")
	case strings.Contains(head[:min(len(head), 4)], "\x00"):
		err = errors.New("this is not UTF-8 text: name its encoding, such as --encoding utf-16le")
	}
	return text, head, err
}

// explain adds the flag that would help, and makes fatal the errors that put
// the file's other rows in doubt.
func explain(err error) (fatal bool, _ error) {
	row, ok := errors.AsType[*RowError](err)
	switch {
	case !ok:
		return true, err
	case errors.Is(err, errAmbiguous), errors.Is(err, errEncoding), errors.Is(err, errTimesInDoubt):
		return true, fmt.Errorf("line %d: %w", row.Line, row.Err)
	case errors.Is(err, event.ErrNoTime):
		row.Err = fmt.Errorf("%w; with no time, sending the file again would count the row twice, "+
			"so add one or name it with --time-field", row.Err)
	case errors.Is(err, event.ErrNoDevice):
		row.Err = fmt.Errorf("%w; name it with --device-field, or give one with --device", row.Err)
	}
	return false, row
}
