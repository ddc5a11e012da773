package eventfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/hotshard/hotshard/event"
)

var (
	errEncoding  = errors.New("not UTF-8: name the file's encoding, such as --encoding windows-1252")
	errOpenQuote = errors.New("a quoted cell is not closed")
	errLongRow   = fmt.Errorf("%w: no row ends within %d MB; is a quote left open?", event.ErrLimit, event.MaxStreamText>>20)
)

func readCSV(text *bufio.Reader, o Options) (iter.Seq2[event.Event, error], error) {
	head, err := text.Peek(sampleBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	sample, rest := string(head), io.Reader(text)
	if !strings.Contains(sample, "\n") { // "CSV (Macintosh)" ends lines with a carriage return
		sample, rest = strings.ReplaceAll(sample, "\r", "\n"), returnsToNewlines{text}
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
	t := newTable(l, o)
	for r := range rows(strings.NewReader(sample), l) {
		if r.err == nil {
			t.learn(r.cells)
		}
	}
	return func(yield func(event.Event, error) bool) {
		for r := range rows(rest, l) {
			if r.cells == nil {
				yield(event.Event{}, r.err)
				return
			}
			var e event.Event
			if r.err == nil {
				e, r.err = t.event(r.cells)
			}
			if r.err != nil {
				e, r.err = event.Event{}, &RowError{Line: r.line, Text: string(r.text), Err: r.err}
			}
			if !yield(e, r.err) {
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

// rows yields the rows under the header. Repeats of the header, as in files
// that were joined, are passed over.
func rows(from io.Reader, l layout) iter.Seq[row] {
	return func(yield func(row) bool) {
		tape := &recorder{from: from, line: 1}
		c := newCSVReader(tape, l.delimiter)
		c.ReuseRecord = true
		for n := 0; ; {
			cells, err := c.Read()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(row{err: fmt.Errorf("line %d: %w", tape.line, err)})
				}
				return
			}
			cells = trimRow(cells)
			r := row{cells: cells}
			r.line, _ = c.FieldPos(0)
			r.text = bytes.Trim(tape.take(c.InputOffset()), "\r\n")
			if len(cells) == 0 {
				continue
			}
			if n++; n <= l.skip || slices.Equal(cells, l.header) {
				continue
			}
			if leavesQuoteOpen(r.text, l.delimiter) {
				r.err = errOpenQuote
			} else if len(cells) > len(l.names) {
				r.err = fmt.Errorf("the row has %d cells and the header %d; quote cells that hold %q", len(cells), len(l.names), l.delimiter)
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

type returnsToNewlines struct{ io.Reader }

func (r returnsToNewlines) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
