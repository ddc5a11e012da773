package telemetry

import (
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/writer"
)

const (
	// readAhead is about how many bytes of pages a query fetches at once, over
	// all of a device's shards, and leastReadAhead the same for a small limit.
	readAhead      = 4 << 20
	leastReadAhead = 256 << 10
	// usualReadingBytes is a generous guess at a stored reading's size.
	usualReadingBytes = 64
	// smallPage is the first page's size, in items, where a full one may be a waste.
	smallPage = 32
	// quietPage is the same where more is wanted of one shard. It holds an hour of
	// a device that reports every 30 s.
	quietPage = 128
	// largePage is the same where all is wanted. Nothing can be decoded until the
	// first page is in, and a full one takes twice as long.
	largePage = 1024

	// An instant is crowded if over crowdItems items of one source end at it, with
	// over crowdBytes over all shards. Only a stuck clock does that.
	crowdItems = 16
	crowdBytes = 1 << 20
	// itemOverhead is about what an item takes beside its data.
	itemOverhead = 100
)

// paging says how much of a source is fetched ahead of need.
type paging struct {
	first int  // items in the first page
	bytes int  // about the most in a later one
	lazy  bool // a page waits until half of the one before is used up
	crowd int  // the bytes after which the rest of an instant is passed over, or 0
}

// pagingFor suits a device of some width.
func (q *query) pagingFor(width int) paging {
	p := paging{first: largePage, bytes: readAhead / width, lazy: q.limit > 0}
	switch {
	case q.limit > smallPage && width == 1:
		p.first = quietPage
	case q.limit > 0:
		p.first = max(2, smallPage/width)
	case p.bytes < 1<<20:
		p.first = smallPage
	}
	if q.limit > 0 && !q.rollups {
		p.bytes = max(leastReadAhead, min(q.limit, readAhead/usualReadingBytes)*usualReadingBytes) / width
		p.crowd = max(leastReadAhead, crowdBytes/width)
	}
	return p
}

// A feed is a query's progress through one source. Only its goroutine uses it
// until the query is closed.
type feed struct {
	source
	paging
	// left is what has not been fetched, unless done is set.
	left writer.Range
	done bool
	// kept is what has been fetched and may still be needed, if the query keeps that.
	kept []aggregator.Chunk

	// The items so far that end at the instant tiedAt.
	tiedAt               time.Time
	tiedItems, tiedBytes int
}

// A crowd is an instant of which a query has passed over some items.
type crowd struct {
	// Those hold readings from earliest to at.
	earliest, at int64
}

// read starts reading a source.
func (q *query) read(from source, p paging) {
	first, last := q.filedBetween(from.kind.Span())
	if first > last {
		return
	}
	f := &feed{source: from, paging: p, left: from.between(q.device, first, last)}
	f.left.Descending, f.left.FirstPage, f.left.PageBytes = q.descending, p.first, p.bytes
	q.follow(f)
}

// follow reads f in a goroutine that stays up to one page ahead of the consumer.
func (q *query) follow(f *feed) {
	pages := make(chan []aggregator.Chunk)
	var failure error // set before pages is closed
	send := func(chunks []aggregator.Chunk) bool {
		select {
		case pages <- chunks:
			return true
		case <-q.stopped:
			return false
		}
	}
	q.readers.Go(func() {
		defer close(pages)
		for chunks, err := range q.fetch(f) {
			failure = err
			if err != nil {
				return
			}
			// The consumer takes the second part only when it has used up the first.
			split := len(chunks)
			if f.lazy {
				split = (len(chunks) + 1) / 2
			}
			if !send(chunks[:split]) || f.lazy && !send(chunks[split:]) {
				return
			}
		}
	})
	q.feeds = append(q.feeds, f)
	q.streams = append(q.streams, func(yield func(aggregator.Chunk, error) bool) {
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
	})
}

// fetch yields what f has kept, and then the rest of its source, page by page.
func (q *query) fetch(f *feed) iter.Seq2[[]aggregator.Chunk, error] {
	return func(yield func([]aggregator.Chunk, error) bool) {
		f.kept = slices.DeleteFunc(f.kept, q.hasPassed)
		if len(f.kept) > 0 && !yield(slices.Clone(f.kept), nil) {
			return
		}
		for !f.done {
			crowded := false
			for items, err := range q.store.read.Pages(q.ctx, f.left) {
				var chunks []aggregator.Chunk
				if err == nil {
					chunks, crowded, err = q.accept(f, items)
				}
				if err != nil {
					yield(nil, err)
					return
				}
				if len(chunks) > 0 && !yield(chunks, nil) {
					return
				}
				if crowded {
					break
				}
			}
			f.done = !crowded || f.left.From > f.left.To
		}
	}
}

// accept decodes a page of f's items, and moves f past them, or past the
// instant that they prove crowded.
func (q *query) accept(f *feed, items []writer.Item) (chunks []aggregator.Chunk, crowded bool, _ error) {
	chunks = make([]aggregator.Chunk, 0, len(items))
	for _, item := range items {
		if expired(item) {
			continue
		}
		c, err := q.store.decodeChunk(q.device, item)
		if err != nil {
			return nil, false, err
		}
		if !c.Last.Equal(f.tiedAt) {
			f.tiedAt, f.tiedItems, f.tiedBytes = c.Last, 0, 0
		}
		if f.crowd > 0 && f.tiedItems >= crowdItems && f.tiedBytes >= f.crowd {
			q.passCrowd(f)
			return chunks, true, nil
		}
		f.tiedItems++
		f.tiedBytes += itemOverhead + len(c.Data)
		chunks = append(chunks, c)
	}
	if len(items) > 0 {
		f.goOnAfter(items[len(items)-1].Key.Sort)
		f.left.FirstPage = max(f.first, len(items))
	}
	if q.keeps {
		f.kept = append(slices.DeleteFunc(f.kept, q.hasPassed), chunks...)
	}
	return chunks, false, nil
}

// goOnAfter takes a sort key, and those before it, out of what is left.
func (f *feed) goOnAfter(key string) {
	if last := len(key) - 1; f.left.Descending {
		f.left.To = key[:last] + string(rune(key[last]-1)) + "~"
	} else {
		f.left.From = key + " "
	}
}

func (q *query) passCrowd(f *feed) {
	at := nanos(f.tiedAt)
	if q.descending {
		f.left.To = sortKey(f.kind, at)
	} else {
		f.left.From = sortKey(f.kind, at) + "~~"
	}
	f.done = f.left.From > f.left.To
	c := crowd{at - int64(f.kind.Span()), at}
	if c.at >= q.from && c.earliest <= q.to {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.crowds = append(q.crowds, c)
		q.crowded.Store(true)
	}
}

// checkCrowds refuses to go on to a reading at the time at, if one that was passed
// over may come before it. The exception is a first look at the crowded instant
// itself, whose readings then are some of the many. It cannot be continued.
func (q *query) checkCrowds(began, at int64) error {
	if !q.crowded.Load() {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range q.crowds {
		reached := q.descending && at <= c.at || !q.descending && at >= c.earliest
		firstLook := at == c.at && (q.descending || began == c.at) && !q.resumesAt(c.at)
		if reached && !firstLook {
			return fmt.Errorf("%w: device %q has too many readings at %s to give them in pages, "+
				"as if its clock were stuck; query them with no limit, or choose a range outside the %v up to then",
				ErrInvalid, q.device, time.Unix(0, c.at).UTC().Format(time.RFC3339Nano), time.Duration(c.at-c.earliest))
		}
	}
	return nil
}

// hasPassed reports whether the query has no more use for c.
func (q *query) hasPassed(c aggregator.Chunk) bool {
	if q.descending {
		return nanos(c.First) > q.position.Load()
	}
	return nanos(c.Last) < q.position.Load()-int64(aggregator.MaxSlot)
}
