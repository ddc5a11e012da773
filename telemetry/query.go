package telemetry

import (
	"context"
	"iter"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/event"
)

// Query returns device's distinct readings, oldest first unless r says otherwise.
// It reads the shards in parallel and streams, so memory does not grow with the
// range. It gives the whole answer or ends with an error, never a gap.
//
// With a limit, it reads only about 1 MB of one instant. If a stuck clock has put
// more there, it gives some of those readings, and refuses to go on from them.
func (s *Store) Query(ctx context.Context, device string, r Range) iter.Seq2[event.Event, error] {
	return limited(chosen(s.readings(ctx, device, r, false), r), r.Limit)
}

// Rollups is [Store.RollupsWith] for windows of one step in UTC.
func (s *Store) Rollups(
	ctx context.Context, device string, r Range, step time.Duration,
) iter.Seq2[aggregator.Rollup, error] {
	return s.RollupsWith(ctx, device, r, aggregator.RollupOptions{Step: step})
}

// RollupsWith returns the count, and each number's minimum, maximum, sum, mean,
// last value and percentiles, for every window that has readings in r.
func (s *Store) RollupsWith(
	ctx context.Context, device string, r Range, o aggregator.RollupOptions,
) iter.Seq2[aggregator.Rollup, error] {
	return limited(rollUp(s.readings(ctx, device, r, true), r, o), r.Limit)
}

// rollUp gives the last window before it reports a field that never came.
func rollUp(
	readings iter.Seq2[event.Event, error], r Range, o aggregator.RollupOptions,
) iter.Seq2[aggregator.Rollup, error] {
	o.NewestFirst = r.Descending
	return func(yield func(aggregator.Rollup, error) bool) {
		choice := aggregator.NewChoice(r.Fields)
		kept := func(yield func(event.Event, error) bool) {
			for e, err := range readings {
				e.Values = choice.Keep(e.Values)
				if !yield(e, err) {
					return
				}
			}
		}
		for rollup, err := range aggregator.RollupsWith(kept, o) {
			if !yield(rollup, err) || err != nil {
				return
			}
		}
		if err := choice.Unknown(); err != nil && r.Cursor == "" {
			yield(aggregator.Rollup{}, err)
		}
	}
}

// chosen applies r's Fields to readings.
func chosen(readings iter.Seq2[event.Event, error], r Range) iter.Seq2[event.Event, error] {
	if len(r.Fields) == 0 {
		return readings
	}
	return func(yield func(event.Event, error) bool) {
		choice, whole := aggregator.NewChoice(r.Fields), r.Cursor == ""
		for e, err := range readings {
			if err == nil {
				e.Values = choice.Keep(e.Values)
			}
			whole = whole && err == nil
			if (err != nil || len(e.Values) > 0) && !yield(e, err) {
				return
			}
		}
		if err := choice.Unknown(); err != nil && whole {
			yield(event.Event{}, err)
		}
	}
}

func limited[T any](all iter.Seq2[T, error], limit int) iter.Seq2[T, error] {
	if limit <= 0 {
		return all
	}
	return func(yield func(T, error) bool) {
		n := 0
		for v, err := range all {
			n++
			if !yield(v, err) || n == limit {
				return
			}
		}
	}
}

// readings returns the whole readings in r, however many.
func (s *Store) readings(ctx context.Context, device string, r Range, rollups bool) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		b, err := r.bounds()
		if err != nil {
			yield(event.Event{}, err)
			return
		}
		q := s.newQuery(ctx, device, b)
		q.limit, q.rollups = r.Limit, rollups
		defer q.close()
		if err := s.open(ctx, device, q); err != nil {
			yield(event.Event{}, err)
			return
		}
		q.each(yield)
	}
}

// A query is the reads in flight for one device.
type query struct {
	bounds
	store  *Store
	device string
	// limit is how many readings, or rollups, are wanted. Zero for all.
	limit   int
	rollups bool
	// keepsChunks says that its feeds keep what they fetch, for a [Pager].
	keepsChunks bool

	feeds   []*feed
	streams []iter.Seq2[aggregator.Chunk, error]
	// position is the time of the reading at hand.
	position atomic.Int64
	crowded  atomic.Bool

	mu sync.Mutex
	// shared is the device's readings in shared pages.
	shared []aggregator.Chunk
	crowds []crowd

	parent context.Context
	ctx    context.Context
	cancel context.CancelFunc
	// stopped is closed by stop, which lets the requests in flight finish.
	stopped <-chan struct{}
	stop    context.CancelFunc
	readers sync.WaitGroup
}

// newQuery returns a query with no sources yet. The caller must close it.
func (s *Store) newQuery(ctx context.Context, device string, b bounds) *query {
	q := &query{bounds: b, store: s, device: device, parent: ctx}
	start, _ := b.ends()
	q.position.Store(start)
	q.reset()
	return q
}

func (q *query) reset() {
	q.feeds, q.streams, q.shared = nil, nil, nil
	q.ctx, q.cancel = context.WithCancel(q.parent)
	running, stop := context.WithCancel(context.Background())
	q.stopped, q.stop = running.Done(), stop
}

func (q *query) start(from source, width int) { q.read(from, q.prefetchFor(width)) }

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
	q.reset()
}

func (q *query) close() {
	q.stop()
	q.cancel()
	q.readers.Wait()
}

func (q *query) distinct() iter.Seq2[event.Event, error] {
	if q.descending {
		return aggregator.DistinctBackward(append(q.streams, aggregator.StreamBackward(q.shared))...)
	}
	return aggregator.Distinct(append(q.streams, aggregator.Stream(q.shared))...)
}

// each yields the readings, or some of them and an error.
func (q *query) each(yield func(event.Event, error) bool) {
	began := int64(-1) // the time of the first reading
	for e, err := range q.distinct() {
		if err != nil {
			yield(event.Event{}, err)
			return
		}
		at := e.Time.UnixNano()
		if q.descending && at < q.from || !q.descending && at > q.to {
			break
		}
		if at < q.from || at > q.to || q.resumesAt(at) && q.after.skips(e, q.descending) {
			continue
		}
		if began < 0 {
			began = at
		}
		if err := q.checkCrowds(began, at); err != nil {
			yield(event.Event{}, err)
			return
		}
		if q.keepsChunks {
			q.position.Store(at)
		}
		if !yield(e, nil) {
			return
		}
	}
	beyondAll := int64(math.MaxInt64)
	if q.descending {
		beyondAll = math.MinInt64
	}
	if err := q.checkCrowds(began, beyondAll); err != nil {
		yield(event.Event{}, err)
	}
}
