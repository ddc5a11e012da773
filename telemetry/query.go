package telemetry

import (
	"context"
	"fmt"
	"iter"
	"math"
	"sync"
	"time"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/writer"
)

const (
	// readAhead is about how many bytes of pages a query fetches at once, over
	// all of a device's shards.
	readAhead = 4 << 20
	// smallPage is the first page's size, in items, where a full one may be a waste.
	smallPage = 32
	// quietPage is the same where more is wanted of one shard. It holds an hour of
	// a device that reports every 30 s.
	quietPage = 128
	// largePage is the same where all is wanted. Nothing can be decoded until the
	// first page is in, and a full one takes twice as long.
	largePage = 1024
)

// Range selects readings. The zero value selects all.
type Range struct {
	// From is inclusive and To exclusive. Zero leaves that end open.
	From, To time.Time
	// Cursor skips what comes before it.
	Cursor Cursor
	// Limit ends the answer after so many readings or rollups, and makes the
	// query read ahead less. Zero for no limit.
	Limit int
}

// bounds is a Range as the reader applies it.
type bounds struct {
	from, to int64 // inclusive
	after    place // the place up to which readings at from are skipped
}

func (r Range) bounds() (bounds, error) {
	b := bounds{from: nanos(r.From), to: math.MaxInt64}
	if r.Limit < 0 {
		return b, fmt.Errorf("%w: the limit is %d; it cannot be negative", ErrInvalid, r.Limit)
	}
	if !r.To.IsZero() {
		if r.To.Before(r.From) {
			return b, fmt.Errorf("%w: the range ends at %s, before it starts at %s", ErrInvalid, r.To.Format(time.RFC3339Nano), r.From.Format(time.RFC3339Nano))
		}
		b.to = nanos(r.To) - 1
	}
	if r.Cursor != "" {
		at, after, err := r.Cursor.parse()
		if err != nil {
			return b, err
		}
		if at >= b.from {
			b.from, b.after = at, after
		}
	}
	return b, nil
}

// Query returns device's distinct readings, oldest first. It reads the shards
// in parallel and streams, so memory does not grow with the range. It gives the
// whole answer or ends with an error, never a gap.
func (s *Store) Query(ctx context.Context, device string, r Range) iter.Seq2[event.Event, error] {
	return limited(s.readings(ctx, device, r), r.Limit)
}

// Rollups returns the count, and each number's minimum, maximum, sum, mean and
// last value, for every window of length step that has readings in r.
func (s *Store) Rollups(ctx context.Context, device string, r Range, step time.Duration) iter.Seq2[aggregator.Rollup, error] {
	if step <= 0 {
		return func(yield func(aggregator.Rollup, error) bool) {
			yield(aggregator.Rollup{}, fmt.Errorf("%w: the step is %v; it must be above zero", ErrInvalid, step))
		}
	}
	return limited(aggregator.Rollups(s.readings(ctx, device, r), step), r.Limit)
}

func limited[T any](all iter.Seq2[T, error], limit int) iter.Seq2[T, error] {
	if limit <= 0 {
		return all
	}
	return func(yield func(T, error) bool) {
		n := 0
		for v, err := range all {
			if n++; !yield(v, err) || n == limit {
				return
			}
		}
	}
}

func (s *Store) readings(ctx context.Context, device string, r Range) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		b, err := r.bounds()
		if err != nil {
			yield(event.Event{}, err)
			return
		}
		q := s.newQuery(ctx, device, b, r.Limit)
		defer q.close()
		if err := s.open(ctx, device, q); err != nil {
			yield(event.Event{}, err)
			return
		}
		q.each(yield)
	}
}

// paging says how much of a source is fetched ahead of need.
type paging struct {
	first int  // items in the first page
	bytes int  // about the most in a later one
	lazy  bool // the second page waits until the first has proved too little
}

// pagingFor suits a query with a limit, or none, on a device of some width.
func pagingFor(limit, width int) paging {
	p := paging{first: largePage, bytes: readAhead / width, lazy: limit > 0}
	switch {
	case limit > smallPage && width == 1:
		p.first = quietPage
	case limit > 0 || p.bytes < 1<<20:
		p.first = smallPage
	}
	return p
}

// A query is the reads in flight for one device.
type query struct {
	bounds
	store   *Store
	device  string
	limit   int
	streams []iter.Seq2[aggregator.Chunk, error]

	mu sync.Mutex
	// shared is the device's readings in pages.
	shared []aggregator.Chunk

	parent  context.Context
	ctx     context.Context
	cancel  context.CancelFunc
	readers sync.WaitGroup
}

// newQuery returns a query with no sources yet. The caller must close it.
func (s *Store) newQuery(ctx context.Context, device string, b bounds, limit int) *query {
	q := &query{bounds: b, store: s, device: device, limit: limit, parent: ctx}
	q.ctx, q.cancel = context.WithCancel(ctx)
	return q
}

// filedBetween returns the times under which items of some span are filed that
// the range needs. An item is filed under its last reading, so one that reaches
// into the range can be up to a span past it. Whether a reading was shed depends
// on those before it in its slot.
func (b bounds) filedBetween(span time.Duration) (from, to int64) {
	return max(b.from-int64(aggregator.MaxSlot), 0), min(b.to, math.MaxInt64-int64(span)) + int64(span)
}

func (q *query) start(from source, width int) { q.read(from, pagingFor(q.limit, width)) }

// read starts reading a source.
func (q *query) read(from source, p paging) {
	first, last := q.filedBetween(from.kind.Span())
	if first > last {
		return
	}
	r := from.between(q.device, first, last)
	r.FirstPage, r.PageBytes = p.first, p.bytes
	q.streams = append(q.streams, q.stream(r, p.lazy))
}

func (q *query) readNodes(nodes []aggregator.Node) error {
	first, last := q.filedBetween(aggregator.DaySpan)
	if first > last {
		return nil
	}
	return inParallel(nodes, len(nodes), func(node aggregator.Node) error {
		for p, err := range q.store.pages(q.ctx, nodeRange(node, pageSection, first, last)) {
			if err != nil {
				return err
			}
			chunks, err := q.store.chunksIn(p, q.device)
			if err != nil {
				return err
			}
			q.mu.Lock()
			q.shared = append(q.shared, chunks...)
			q.mu.Unlock()
		}
		return nil
	})
}

func (q *query) restart() {
	q.close()
	q.streams, q.shared = nil, nil
	q.ctx, q.cancel = context.WithCancel(q.parent)
}

func (q *query) close() {
	q.cancel()
	q.readers.Wait()
}

// each yields the readings, or some of them and an error.
func (q *query) each(yield func(event.Event, error) bool) {
	for e, err := range aggregator.Distinct(append(q.streams, aggregator.Stream(q.shared))...) {
		if err != nil {
			yield(event.Event{}, err)
			return
		}
		at := e.Time.UnixNano()
		if at > q.to {
			break
		}
		if at < q.from || at == q.from && q.after.reaches(e) {
			continue
		}
		if !yield(e, nil) {
			return
		}
	}
}

// stream reads r in a goroutine that stays one page ahead of the consumer.
func (q *query) stream(r writer.Range, lazy bool) iter.Seq2[aggregator.Chunk, error] {
	pages := make(chan []aggregator.Chunk)
	var failure error // set before pages is closed
	q.readers.Go(func() {
		defer close(pages)
		send := func(chunks []aggregator.Chunk) bool {
			select {
			case pages <- chunks:
			case <-q.ctx.Done():
				failure = q.ctx.Err()
			}
			return failure == nil
		}
		for items, err := range q.store.read.Pages(q.ctx, r) {
			var chunks []aggregator.Chunk
			if failure = err; err == nil {
				chunks, failure = q.store.decodeChunks(q.device, items)
			}
			// The consumer takes the empty page only when it has used up the one before.
			if failure != nil || !send(chunks) || lazy && !send(nil) {
				return
			}
			lazy = false
		}
	})
	return func(yield func(aggregator.Chunk, error) bool) {
		for chunks := range pages {
			for _, c := range chunks {
				if !yield(c, nil) {
					return
				}
			}
		}
		if failure != nil {
			yield(aggregator.Chunk{}, failure)
		}
	}
}

func (s *Store) decodeChunks(device string, items []writer.Item) ([]aggregator.Chunk, error) {
	chunks := make([]aggregator.Chunk, 0, len(items))
	for _, item := range items {
		if expired(item) {
			continue
		}
		c, err := s.decodeChunk(device, item)
		if err != nil {
			return nil, err
		}
		chunks = append(chunks, c)
	}
	return chunks, nil
}
