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
	return func(yield func(event.Event, error) bool) { new(merger).run(streams, yield) }
}

// DistinctBackward is [Distinct] in reverse, for streams with the greatest Last first.
func DistinctBackward(streams ...iter.Seq2[Chunk, error]) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) { (&merger{newestFirst: true}).run(streams, yield) }
}

type stream struct {
	next func() (Chunk, error, bool)
	// horizon is the first turn that a chunk still to come may hold.
	horizon int64
}

// A merger takes instants by their turn, which is their time, negated if the
// newest come first.
type merger struct {
	newestFirst bool
	streams     []stream
	horizon     int64 // the first of the streams'
	open        cursors

	// The instant at hand is in the touched chunks, which have so many copies of
	// readings. Tied has them all, unless their size is over maxTied.
	touched      []*cursor
	copies, size int
	tied         []candidate
}

// turn turns a time into a turn, and back.
func (m *merger) turn(nanos int64) int64 {
	if m.newestFirst {
		return -nanos
	}
	return nanos
}

func (m *merger) run(streams []iter.Seq2[Chunk, error], yield func(event.Event, error) bool) {
	m.horizon = math.MinInt64
	for _, chunks := range streams {
		next, stop := iter.Pull2(chunks)
		defer stop()
		m.streams = append(m.streams, stream{next, math.MinInt64})
	}
	earlier := int64(math.MinInt64) // the instant before the one at hand
	for more := true; more; {
		err := m.nextInstant()
		if err == nil && m.newestFirst {
			earlier, err = m.earlierInstant()
		}
		if err != nil {
			yield(event.Event{}, err)
			return
		}
		if m.copies == 0 {
			return
		}
		now := m.tied[0].Time.UnixNano()
		if m.size > maxTied {
			m.tied = nil
			more = m.yieldCrowd(now, earlier, yield)
		} else {
			more = m.yieldTied(now, earlier, yield)
		}
		earlier = now
	}
}

// yieldTied yields one copy of each reading at the instant now that was not shed.
func (m *merger) yieldTied(now, earlier int64, yield func(event.Event, error) bool) bool {
	sortInstant(m.tied)
	kept := m.tied[:0]
	for i := 0; i < len(m.tied); {
		first, keep := m.tied[i], false
		for ; i < len(m.tied) && m.tied[i].identity == first.identity; i++ {
			keep = keep || !sameSlot(earlier, now, m.tied[i].slot)
		}
		if keep {
			kept = append(kept, first)
		}
		earlier = now
	}
	if m.newestFirst {
		slices.Reverse(kept)
	}
	for _, c := range kept {
		reading := *c.Event
		reading.Order = c.order
		if !yield(reading, nil) {
			return false
		}
	}
	return true
}

// earlierInstant returns the instant that follows when the newest come first. It
// only reads ahead for it if a slot makes it matter.
func (m *merger) earlierInstant() (int64, error) {
	if !slices.ContainsFunc(m.touched, func(c *cursor) bool { return c.chunk.Slot > 0 }) {
		return math.MinInt64, nil
	}
	if err := m.openNextInstant(); err != nil || len(m.open) == 0 {
		return math.MinInt64, err
	}
	return m.turn(m.open[0].turn), nil
}

// openNextInstant reads ahead until every chunk that has the next instant is open.
func (m *merger) openNextInstant() error {
	for len(m.streams) > 0 && (len(m.open) == 0 || m.open[0].turn >= m.horizon) {
		if err := m.readAhead(); err != nil {
			return err
		}
	}
	return nil
}

// nextInstant takes every copy of the readings whose turn it is.
func (m *merger) nextInstant() error {
	m.touched, m.tied, m.copies, m.size = m.touched[:0], m.tied[:0], 0, 0
	if err := m.openNextInstant(); err != nil || len(m.open) == 0 {
		return err
	}
	for now := m.open[0].turn; len(m.open) > 0 && m.open[0].turn == now; {
		c := m.open[0]
		if err := c.decode(); err != nil {
			return err
		}
		m.touched = append(m.touched, c)
		for len(c.events) > 0 && c.turn == now {
			m.take(c)
		}
		if len(c.events) == 0 {
			c.events = nil // touched must not keep them in memory
			heap.Pop(&m.open)
		} else {
			heap.Fix(&m.open, 0)
		}
	}
	return nil
}

// take moves c past its next reading.
func (m *merger) take(c *cursor) {
	e, rest, next := &c.events[0], c.events[1:], 0
	if last := len(c.events) - 1; m.newestFirst {
		e, rest, next = &c.events[last], c.events[:last], last-1
	}
	if m.size <= maxTied {
		m.tied = append(m.tied, candidate{Event: e, order: e.Order, slot: c.chunk.Slot})
	}
	m.copies++
	m.size += valuesPerReading + len(e.Values)
	c.events = rest
	if len(rest) > 0 {
		c.turn = m.turn(rest[next].Time.UnixNano())
	}
}

// readAhead takes a chunk from the stream that is furthest behind.
func (m *merger) readAhead() error {
	i := 0
	for m.streams[i].horizon != m.horizon {
		i++
	}
	s := &m.streams[i]
	c, err, ok := s.next()
	first, horizon := c.First.UnixNano(), c.Last.Add(-c.Kind.Span()).UnixNano()
	if m.newestFirst {
		first, horizon = -c.Last.UnixNano(), -c.Last.UnixNano()
	}
	switch {
	case err != nil:
		return err
	case !ok:
		m.streams = append(m.streams[:i], m.streams[i+1:]...)
	case c.First.After(c.Last) || c.Last.Sub(c.First) > c.Kind.Span():
		return c.damaged(errors.New("its span does not fit its kind"))
	case first < s.horizon:
		return c.damaged(errors.New("it is out of order"))
	default:
		s.horizon = max(s.horizon, horizon)
		heap.Push(&m.open, &cursor{turn: first, chunk: c})
	}
	m.horizon = math.MaxInt64
	for _, s := range m.streams {
		m.horizon = min(m.horizon, s.horizon)
	}
	return nil
}

// A cursor is a chunk's readings from some turn on.
type cursor struct {
	turn   int64
	chunk  Chunk
	events []event.Event // nil until needed
}

func (c *cursor) decode() (err error) {
	if c.events != nil {
		return nil
	}
	var slot time.Duration
	c.events, slot, err = c.chunk.decode()
	if err == nil && (!c.events[0].Time.Equal(c.chunk.First) || slot != c.chunk.Slot) {
		return c.chunk.damaged(errors.New("its span or its slot does not match its data"))
	}
	return err
}

// cursors is a heap with the first turn first.
type cursors []*cursor

func (h cursors) Len() int           { return len(h) }
func (h cursors) Less(i, j int) bool { return h[i].turn < h[j].turn }
func (h cursors) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *cursors) Push(c any)        { *h = append(*h, c.(*cursor)) }

func (h *cursors) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return c
}
