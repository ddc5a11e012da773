package commit

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/writer"
)

const (
	// conflictsToYield is how many conflicts send a job to the inbox. One is chance.
	conflictsToYield = 2

	// The pause between two looks for a receipt is a quarter of the wait so far, within these.
	shortestPause, longestPause = 20 * time.Millisecond, 250 * time.Millisecond
	// leaseWatchers is about how many waiters, of any number, also look at the lease.
	// All of them would be more than its partition serves.
	leaseWatchers = 20
	// longestUnwatched is how long a waiter leaves the lease to the others, at first.
	longestUnwatched = 500 * time.Millisecond
)

// An Inbox lets processes that have few callers each share transactions. After
// conflicts, a process leaves its operation in the inbox of a product or counter,
// and watches for its receipt. One of those who wait takes a short lease, and
// runs everyone's operations through its own [Queue].
//
// Receipts still decide everything. So a lost lease, two holders at once, a
// skipped entry or a wrong clock cost time, and never change an outcome.
type Inbox struct {
	// Each has a lane of its own, so that throttled transactions do not slow them.
	reads, writes *writer.Table
	kind          string
	apply         func(context.Context, ledger.Op) error
}

// NewInbox returns the inboxes of one kind of key, such as counters. Apply must
// carry out an operation in this process, and never through an inbox.
func NewInbox(table *writer.Table, kind string, apply func(context.Context, ledger.Op) error) *Inbox {
	return &Inbox{reads: table.On(writer.Read), writes: table.On(writer.Hot), kind: kind, apply: apply}
}

// A Share is an operation that may go through the inbox of Name.
type Share struct {
	Inbox *Inbox
	Op    *ledger.Op
	Name  string
	// Crowd belongs to Name, and Shards is how many transactions Name takes at once.
	Crowd  *Crowd
	Shards int
	// Untried says that Op may be one that no transaction can carry out, so that
	// it enters the inbox only after one was sent.
	Untried bool
}

// Takes reports whether op may go through an inbox, given so many callers on its
// key in this process. More than a few make a group of their own. A nil Inbox takes nothing.
func (in *Inbox) Takes(op *ledger.Op, callers int) bool {
	return in != nil && callers < smallGroup && !op.Tentative && !op.Redelivered
}

// DoShared is [Queue.Do] for a job that goes through the inbox if its key is crowded.
func (q *Queue[W]) DoShared(ctx context.Context, job *Job[W], s Share) (Receipt, error) {
	if s.Untried || !s.Crowd.outnumbers(s.Shards) {
		crowded, stop := s.peek(ctx)
		job.crowded, job.untried = crowded, s.Untried
		receipt, err := q.Do(ctx, s.Name, job)
		stop()
		if !errors.Is(err, errYielded) {
			return receipt, err
		}
		job.crowded = nil
	}

	receipt, err := s.wait(ctx, job.Key, func() { job.inDoubt.Store(true) })
	switch {
	case errors.Is(err, errPassedOver):
		return q.Do(ctx, s.Name, job) // which succeeds, or finds out why the holder could not
	case err != nil:
		job.Fail(fmt.Errorf("in the inbox of %q: %w", s.Name, err))
	default:
		job.finish(Receipt{Item: receipt}, nil)
	}
	return job.Result()
}

// peek reads the lease now and then while an operation goes on alone, and closes
// crowded if many wait in the inbox. Conflicts do not tell everyone: a process that
// sends one transaction after another keeps its shard, and on a throttled table
// few get as far as a conflict. Both would starve the holder.
func (s Share) peek(ctx context.Context) (crowded <-chan struct{}, stop func()) {
	found := make(chan struct{})
	ctx, cancel := context.WithCancel(ctx)
	var reading sync.WaitGroup
	pause := s.Crowd.untilPeek()
	reading.Go(func() {
		for ; sleep(ctx, pause); pause = min(max(pause*5/4, peekEvery), longestWait) {
			item, err := s.Inbox.reads.Get(ctx, s.Inbox.leaseKey(s.Name))
			if err != nil {
				return
			}
			s.Crowd.learn(decodeLease(item))
			if s.Crowd.outnumbers(s.Shards) {
				close(found)
				return
			}
		}
	})
	return found, func() {
		cancel()
		reading.Wait()
	}
}

var errPassedOver = errors.New("the lease's holder has passed the entry, and it has no receipt")

// wait leaves the operation in the inbox, and returns its receipt. It calls
// inDoubt once another process may apply it.
func (s Share) wait(ctx context.Context, key writer.Key, inDoubt func()) (writer.Item, error) {
	if err := ctx.Err(); err != nil {
		return writer.Item{}, err
	}
	for {
		stamp := time.Now()
		if err := s.Inbox.put(ctx, s.Name, s.Op, stamp); err != nil {
			return writer.Item{}, err
		}
		inDoubt()
		// A throttle can make an entry land behind the holder. That is no reason to go on alone.
		late := time.Since(stamp) > lateness/2
		receipt, err := s.watch(ctx, key, stamp)
		if !late || !errors.Is(err, errPassedOver) {
			return receipt, err
		}
	}
}

// watch polls for the receipt of the entry with a stamp, and serves the inbox
// whenever it finds that nobody does.
func (s Share) watch(ctx context.Context, key writer.Key, stamp time.Time) (writer.Item, error) {
	pause, watched := s.Crowd.firstPause(s.Shards), stamp
	passed, held := false, false
	for {
		sleep(ctx, pause)
		waited := time.Since(stamp)
		pause = min(max(waited/4, shortestPause), longestPause)

		keys := []writer.Key{key}
		overdue := time.Since(watched) > max(longestUnwatched, waited/2)
		if overdue || rand.N(s.Crowd.size()+1) < leaseWatchers {
			keys, watched = append(keys, s.Inbox.leaseKey(s.Name)), time.Now()
		}
		items, err := s.Inbox.reads.GetAll(ctx, keys)
		if err != nil {
			return writer.Item{}, err
		}
		var l lease
		if len(items) > 1 {
			l = decodeLease(items[1])
			s.Crowd.learn(l)
		}

		switch {
		case items[0].Exists():
			if !held { // a holder's wait says nothing of the next
				s.Crowd.noteWait(waited)
			}
			return items[0], nil
		case passed:
			return writer.Item{}, errPassedOver
		case len(items) == 1:
		case l.done.After(stamp):
			passed, pause = true, 0 // the receipt may have been read before the lease
		case time.Now().After(l.until):
			served, err := s.hold(ctx, l)
			if err != nil {
				return writer.Item{}, err
			}
			if served {
				held, pause = true, 0
			}
		}
	}
}
