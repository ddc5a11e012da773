package telemetry

import (
	"fmt"
	"time"
)

// An instant is crowded if over crowdItems items of one source end at it, with
// over crowdBytes over all shards. Only a stuck clock does that.
const (
	crowdItems = 16
	crowdBytes = 1 << 20
)

// A crowd is an instant of which a query has passed over some items.
type crowd struct {
	// Those hold readings from earliest to at.
	earliest, at int64
}

// passCrowd moves f past the instant that its last items end at.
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
