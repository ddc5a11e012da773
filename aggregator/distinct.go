package aggregator

import (
	"container/heap"
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	"github.com/hotshard/hotshard/event"
)

// Distinct merges streams of one device's chunks into its distinct readings, in
// the order of [Compare]. An error is the last thing yielded.
//
// Each stream holds chunks of one kind in order of Last, with First, Kind and
// Slot set. Distinct reads one span ahead in each, and decodes a chunk only when
// its first reading is due.
//
// A reading that was stored with a slot is dropped if an earlier one shares that
// slot. To read from a time t, supply the chunks from t - [MaxSlot] on.
func Distinct(streams ...iter.Seq2[Chunk, error]) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		m := merger{horizon: math.MinInt64}
		for _, chunks := range streams {
			next, stop := iter.Pull2(chunks)
			defer stop()
			m.streams = append(m.streams, stream{next, math.MinInt64})
		}
		var tied []candidate
		previous := int64(math.MinInt64)
		for {
			var err error
			if tied, err = m.nextInstant(tied[:0]); err != nil {
				yield(event.Event{}, err)
				return
			}
			if len(tied) == 0 {
				return
			}
			sortInstant(tied)
			now := tied[0].Time.UnixNano()
			for i := 0; i < len(tied); previous = now {
				first, keep := tied[i], false
				for ; i < len(tied) && tied[i].identity == first.identity; i++ {
					keep = keep || !sameSlot(previous, now, tied[i].slot)
				}
				reading := *first.Event
				reading.Order = first.order
				if keep && !yield(reading, nil) {
					return
				}
			}
		}
	}
}

type stream struct {
	next func() (Chunk, error, bool)
	// horizon is the earliest time that a chunk still to come may hold.
	horizon int64
}

type merger struct {
	streams []stream
	horizon int64 // the earliest of the streams'
	open    cursors
}

// nextInstant appends every copy of the readings at the earliest time left.
func (m *merger) nextInstant(tied []candidate) ([]candidate, error) {
	for len(m.streams) > 0 && (len(m.open) == 0 || m.open[0].nanos >= m.horizon) {
		if err := m.readAhead(); err != nil {
			return nil, err
		}
	}
	if len(m.open) == 0 {
		return nil, nil
	}
	for now := m.open[0].nanos; len(m.open) > 0 && m.open[0].nanos == now; {
		c := m.open[0]
		if err := c.decode(); err != nil {
			return nil, err
		}
		tied = append(tied, candidate{Event: &c.events[0], order: c.events[0].Order, slot: c.chunk.Slot})
		if c.events = c.events[1:]; len(c.events) == 0 {
			heap.Pop(&m.open)
		} else {
			c.nanos = c.events[0].Time.UnixNano()
			heap.Fix(&m.open, 0)
		}
	}
	return tied, nil
}

// readAhead takes a chunk from the stream that is furthest behind.
func (m *merger) readAhead() error {
	i := 0
	for m.streams[i].horizon != m.horizon {
		i++
	}
	s := &m.streams[i]
	switch c, err, ok := s.next(); {
	case err != nil:
		return err
	case !ok:
		m.streams = append(m.streams[:i], m.streams[i+1:]...)
	case c.First.After(c.Last) || c.Last.Sub(c.First) > c.Kind.Span():
		return c.damaged(errors.New("its span does not fit its kind"))
	case c.First.UnixNano() < s.horizon:
		return c.damaged(errors.New("it is out of order"))
	default:
		s.horizon = max(s.horizon, c.Last.Add(-c.Kind.Span()).UnixNano())
		heap.Push(&m.open, &cursor{nanos: c.First.UnixNano(), chunk: c})
	}
	m.horizon = math.MaxInt64
	for _, s := range m.streams {
		m.horizon = min(m.horizon, s.horizon)
	}
	return nil
}

// A cursor is a chunk's readings from nanos on.
type cursor struct {
	nanos  int64
	chunk  Chunk
	events []event.Event // nil until needed
}

func (c *cursor) decode() (err error) {
	if c.events != nil {
		return nil
	}
	var slot time.Duration
	if c.events, slot, err = c.chunk.decode(); err == nil && (!c.events[0].Time.Equal(c.chunk.First) || slot != c.chunk.Slot) {
		return c.chunk.damaged(errors.New("its span or its slot does not match its data"))
	}
	return err
}

// cursors is a heap with the earliest first.
type cursors []*cursor

func (h cursors) Len() int           { return len(h) }
func (h cursors) Less(i, j int) bool { return h[i].nanos < h[j].nanos }
func (h cursors) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)        { *h = append(*h, c.(*cursor)) }

func (h *cursors) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return c
}

// Stream returns one device's chunks, of any kinds and in any order, as a stream
// for [Distinct].
func Stream(chunks []Chunk) iter.Seq2[Chunk, error] {
	sorted := slices.SortedFunc(slices.Values(chunks), func(a, b Chunk) int { return a.Last.Compare(b.Last) })
	return func(yield func(Chunk, error) bool) {
		for _, c := range sorted {
			c.Kind = Day // the kind that every chunk fits
			if !yield(c, nil) {
				return
			}
		}
	}
}
