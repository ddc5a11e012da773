package inventory

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/writer"
)

const (
	// sweepBatch is how many holds of each index shard are ended at once.
	sweepBatch = 100
	// batchTime is how long a stuck hold may keep those behind it waiting.
	batchTime = 10 * time.Second
)

// Swept is what a sweep did.
type Swept struct {
	// Expired counts the holds whose units it returned.
	Expired int `json:"expired"`
	// Overdue counts those that it found but could not end. If it could not read
	// the whole index, there may be more.
	Overdue int `json:"overdue"`
	// Watermark is set if the sweep waited for a queue. It left alone the holds
	// that fell due after this time.
	Watermark time.Time `json:"watermark,omitzero"`
}

// Sweep expires every overdue hold and returns its units to stock. Run it about
// once a minute; several at once do no harm. It goes on past a hold that it
// cannot end, and returns the first error along with its counts.
//
// It leaves a hold alone for [Config.SweepGrace], and for up to [MaxQueueWait] more
// while its confirm may be in a queue: see [Store.Consuming]. What it expires is
// [ledger.Order.Revivable].
func (s *Store) Sweep(ctx context.Context) (Swept, error) {
	sw := &sweep{store: s}
	due := now().Add(-s.cfg.SweepGrace)
	sw.due, sw.err = s.holdBack(ctx, due)
	if due.Sub(sw.due) >= time.Second { // less is the time since a queue was seen to be empty
		sw.swept.Watermark = sw.due
	}
	var shards sync.WaitGroup
	for n := range holdShards {
		shards.Go(func() { sw.shard(ctx, n) })
	}
	shards.Wait()
	return sw.swept, sw.err
}

type sweep struct {
	store *Store
	due   time.Time

	mu    sync.Mutex
	swept Swept
	err   error
}

func (sw *sweep) note(expired, overdue int, err error) {
	sw.mu.Lock()
	defer sw.mu.Unlock()
	sw.swept.Expired += expired
	sw.swept.Overdue += overdue
	sw.err = cmp.Or(sw.err, err)
}

func (sw *sweep) shard(ctx context.Context, n int) {
	var keys []writer.Key
	for item, err := range sw.store.table.QueryIndex(ctx, writer.IndexRange{
		Index:     sw.store.cfg.HoldIndex,
		Condition: "#shard = :shard AND #due <= :due",
		Names:     map[string]string{"#shard": holdShardAttr, "#due": holdDueAttr},
		Values:    writer.Attrs{":shard": holdShard(n), ":due": writer.Int(sw.due.UnixMilli())},
	}) {
		if err != nil {
			sw.note(0, 0, err)
		} else if keys = append(keys, item.Key); len(keys) == sweepBatch {
			sw.expire(ctx, keys)
			keys = nil
		}
	}
	sw.expire(ctx, keys)
}

func (sw *sweep) expire(ctx context.Context, keys []writer.Key) {
	ctx, cancel := context.WithTimeout(ctx, batchTime)
	defer cancel()
	items, err := sw.store.table.GetAll(ctx, keys)
	if err != nil {
		sw.note(0, len(keys), err)
		return
	}
	var holds sync.WaitGroup
	defer holds.Wait()
	for _, item := range items {
		if !item.Exists() {
			continue
		}
		holds.Go(func() {
			won := false
			id, _ := idAt(item.Key, orderKey)
			r, err := sw.store.decodeRecord(id, item)
			if err == nil {
				_, won, err = sw.store.change(ctx, r, sw.expiry)
			}
			if err != nil {
				sw.note(0, 1, err)
			} else if won {
				sw.note(1, 0, nil)
			}
		})
	}
}

// expiry returns the job that expires r, if it is overdue. The index lags, so the
// record has the last word.
func (sw *sweep) expiry(r record) *job {
	if r.State != ledger.Held || r.Expires.After(sw.due) {
		return nil
	}
	expired := r
	expired.State, expired.Revivable = ledger.Expired, true
	return giveBackJob(r, expired)
}
