package telemetry

import (
	"iter"
	"slices"
	"time"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/writer"
)

const (
	// readAhead is about how many bytes of chunks a query fetches at once, over
	// all of a device's shards, and leastReadAhead the same for a small limit.
	readAhead      = 4 << 20
	leastReadAhead = 256 << 10
	// usualReadingBytes is a generous guess at a stored reading's size.
	usualReadingBytes = 64
	// smallReply is how many items a source's first reply has where more may be a waste.
	smallReply = 32
	// quietReply is the same where more is wanted of one shard. It holds an hour of
	// a device that reports every 30 s.
	quietReply = 128
	// largeReply is the same where all is wanted. Nothing can be decoded until the
	// first reply is in, and a full one takes twice as long.
	largeReply = 1024
	// itemOverhead is about what an item takes beside its data.
	itemOverhead = 100
)

// prefetch says how much of a source is fetched ahead of need.
type prefetch struct {
	first int  // items in the first reply
	bytes int  // about the most in a later one
	lazy  bool // a request waits until half of the last reply is used up
	crowd int  // the bytes after which the rest of an instant is passed over, or 0
}

// prefetchFor suits a device of some width.
func (q *query) prefetchFor(width int) prefetch {
	p := prefetch{first: largeReply, bytes: readAhead / width, lazy: q.limit > 0}
	switch {
	case q.limit > smallReply && width == 1:
		p.first = quietReply
	case q.limit > 0:
		p.first = max(2, smallReply/width)
	case p.bytes < 1<<20:
		p.first = smallReply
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
	prefetch
	// left is what has not been fetched, unless done is set.
	left writer.Range
	done bool
	// kept is what has been fetched and may still be needed, if the query keeps that.
	kept []aggregator.Chunk

	// The items so far that end at the instant tiedAt.
	tiedAt               time.Time
	tiedItems, tiedBytes int
}

// read starts reading a source.
func (q *query) read(from source, p prefetch) {
	first, last := q.filedBetween(from.kind.Span())
	if first > last {
		return
	}
	f := &feed{source: from, prefetch: p, left: from.between(q.device, first, last)}
	f.left.Descending, f.left.FirstPage, f.left.PageBytes = q.descending, p.first, p.bytes
	q.follow(f)
}

// follow reads f in a goroutine that stays up to one reply ahead of the consumer.
func (q *query) follow(f *feed) {
	replies := make(chan []aggregator.Chunk)
	var failure error // set before replies is closed
	q.readers.Go(func() {
		defer close(replies)
		for chunks, err := range q.fetch(f) {
			failure = err
			if err != nil {
				return
			}
			// The consumer takes the second part only when it has used up the first.
			parts := [][]aggregator.Chunk{chunks}
			if f.lazy {
				half := (len(chunks) + 1) / 2
				parts = [][]aggregator.Chunk{chunks[:half], chunks[half:]}
			}
			for _, part := range parts {
				select {
				case replies <- part:
				case <-q.stopped:
					return
				}
			}
		}
	})
	q.feeds = append(q.feeds, f)
	q.streams = append(q.streams, func(yield func(aggregator.Chunk, error) bool) {
		for chunks := range replies {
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

// fetch yields what f has kept, and then the rest of its source, reply by reply.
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

// accept decodes a reply with f's items, and moves f past them, or past the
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
	if q.keepsChunks {
		f.kept = append(slices.DeleteFunc(f.kept, q.hasPassed), chunks...)
	}
	return chunks, false, nil
}

// goOnAfter takes a sort key, and those before it, out of what is left.
func (f *feed) goOnAfter(key string) {
	if f.left.Descending {
		last := len(key) - 1
		f.left.To = key[:last] + string(rune(key[last]-1)) + "~"
	} else {
		f.left.From = key + " "
	}
}

// hasPassed reports whether the query has no more use for c.
func (q *query) hasPassed(c aggregator.Chunk) bool {
	if q.descending {
		return nanos(c.First) > q.position.Load()
	}
	return nanos(c.Last) < q.position.Load()-int64(aggregator.MaxSlot)
}
