package eventfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/hotshard/hotshard/event"
)

var (
	errEncoding  = errors.New("not UTF-8: name the file's encoding, such as --encoding windows-1252")
	errOpenQuote = errors.New("a quoted cell is not closed")
	errNUL       = errors.New("the row has NUL bytes inside it, as a power cut leaves where data is lost")
	errLongRow   = fmt.Errorf("%w: no row ends within %d MB; is a quote left open?",
		event.ErrLimit, event.MaxStreamText>>20)
)

func readCSV(text *bufio.Reader, o Options, parser *event.Parser) (readings, error) {
	head, err := text.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	sample, rest := string(head), io.Reader(text)
	if !strings.Contains(sample, "\n") { // "CSV (Macintosh)" ends lines with a carriage return
		sample, rest = strings.ReplaceAll(sample, "\r", "\n"), byteReplacer{text, '\r', '\n'}
	}
	if end := strings.LastIndexByte(sample, '\n'); err == nil && end > 0 {
		sample = sample[:end] // half a number would teach the wrong habit
	}
	l, err := findLayout(sample, o)
	if errors.Is(err, io.EOF) {
		return func(func(event.Event, error) bool) {}, nil
	} else if err != nil {
		return nil, err
	}
	f := newFile(o, parser)
	ahead := newSorter(f, l, func(string, ...any) {})
	for r := range rows(strings.NewReader(sample), l.delimiter) {
		if r.cells == nil {
			break
		}
		if ok, err := ahead.isReading(r); ok && err == nil {
			ahead.table.learn(r.cells)
		}
	}
	l.advise(o)
	return func(yield func(event.Event, error) bool) {
		s := newSorter(f, l, o.note)
		for r := range rows(rest, l.delimiter) {
			if r.cells == nil {
				yield(event.Event{}, r.err)
				return
			}
			ok, err := s.isReading(r)
			if !ok {
				continue
			}
			var e event.Event
			if err == nil {
				e, err = s.table.event(r.cells)
			}
			if err != nil {
				e, err = event.Event{}, &RowError{Line: r.line, Text: string(r.text), Err: err}
			}
			if !yield(e, err) {
				return
			}
		}
	}, nil
}

// A row is valid until the next is read. With no cells, its error is fatal.
type row struct {
	cells []string
	line  int
	text  []byte
	err   error
}

// rows yields the rows that have any content.
func rows(from io.Reader, delimiter rune) iter.Seq[row] {
	return func(yield func(row) bool) {
		tape := &recorder{from: from, line: 1}
		c := newCSVReader(tape, delimiter)
		c.ReuseRecord = true
		for {
			cells, err := c.Read()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(row{err: fmt.Errorf("line %d: %w", tape.line, err)})
				}
				return
			}
			r := row{cells: trimRow(cells)}
			r.line, _ = c.FieldPos(0)
			r.text = bytes.Trim(tape.take(c.InputOffset()), "\r\n\x00")
			switch {
			case len(r.cells) == 0:
				continue
			case bytes.IndexByte(r.text, 0) >= 0:
				r.err = errNUL
			case leavesQuoteOpen(r.text, delimiter):
				r.err = errOpenQuote
			}
			if !yield(r) {
				return
			}
		}
	}
}

// leavesQuoteOpen finds the one harm in allowing stray quotes, as in 5" pipe:
// an open quote takes the following rows for the text of its cell.
func leavesQuoteOpen(text []byte, delimiter rune) bool {
	if bytes.Count(text, []byte(`"`))%2 == 0 && !bytes.Contains(text, []byte("\n")) {
		return false
	}
	strict := newCSVReader(bytes.NewReader(text), delimiter)
	strict.LazyQuotes = false
	_, err := strict.Read()
	return errors.Is(err, csv.ErrQuote) || err != nil && bytes.Contains(text, []byte("\n"))
}

// A recorder keeps what has been read since the last row, so that a bad row can
// be shown as it came, and an endless one refused.
type recorder struct {
	from   io.Reader
	kept   bytes.Buffer
	offset int64 // where kept starts
	line   int   // and on which line
}

func (r *recorder) Read(p []byte) (int, error) {
	if r.kept.Len() > event.MaxStreamText {
		return 0, errLongRow
	}
	n, err := r.from.Read(p)
	r.kept.Write(p[:n])
	return n, err
}

// take returns and forgets the text before an offset.
func (r *recorder) take(end int64) []byte {
	text := r.kept.Next(int(end - r.offset))
	r.offset, r.line = end, r.line+bytes.Count(text, []byte("\n"))
	return text
}

// A byteReplacer reads one byte as another.
type byteReplacer struct {
	io.Reader
	from, to byte
}

func (r byteReplacer) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i := bytes.IndexByte(p[:n], r.from); 0 <= i && i < n; i++ {
		if p[i] == r.from {
			p[i] = r.to
		}
	}
	return n, err
}
