package commit

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/writer"
)

const (
	// A holder takes entries for at most term, and then has drainTime to finish
	// them. Its own caller waits meanwhile.
	term, drainTime = time.Second, 2 * time.Second
	// A lease lasts leaseLife from its last renewal, which is how long a holder
	// that is killed or frozen stops the inbox.
	leaseLife, renewEvery = 600 * time.Millisecond, 100 * time.Millisecond

	// A holder reads new entries every readEvery, and those of the overlap again,
	// since an entry lands some time after its stamp.
	readEvery, overlap = 25 * time.Millisecond, 15 * time.Millisecond
	// It reads them once more, every rereadEvery, when they are lateness old. That
	// finds those whose put was slow, or whose sender's clock is behind.
	lateness, rereadEvery = 250 * time.Millisecond, 100 * time.Millisecond
	// linger is how long the holder of a crowded inbox waits for those it has served to return.
	linger = 150 * time.Millisecond
	// behindAfter is how old an unfinished entry is when the lease says so.
	behindAfter = 300 * time.Millisecond
)

// A holder serves one inbox for one term.
type holder struct {
	Share
	id      string
	began   time.Time
	serving sync.WaitGroup

	mu     sync.Mutex
	taken  map[string]bool
	open   map[string]time.Time // the stamps of those not finished
	reread time.Time            // entries before it have had their last read
	active time.Time            // when one was last finished
	// The most that were open at once, and what the holder before this one said.
	peak, inherited int
}

// hold takes the lease that was seen to be free, unless another process does, and
// serves the inbox. It gives the lease up before it returns, because Lambda
// freezes a process that has replied.
func (s Share) hold(ctx context.Context, free lease) (served bool, err error) {
	h := &holder{
		Share: s, id: rand.Text(), began: time.Now(), active: time.Now(),
		taken: map[string]bool{}, open: map[string]time.Time{},
		reread: latest(free.done, time.Now().Add(-budget)), inherited: s.Crowd.size(),
	}
	won, err := h.store(ctx, free.holder, h.lease())
	if errors.Is(err, writer.ErrDenied) {
		return false, err
	}
	if !won {
		return false, nil
	}

	// Half of the caller's time is kept for its own receipt.
	deadline, _ := ctx.Deadline()
	limit := min(term+drainTime, time.Until(deadline)/2)
	work, stop := context.WithTimeout(ctx, limit)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		h.renew(work)
		stop()
	})
	err = h.serve(work, time.Now().Add(min(term, limit/2)))
	if work.Err() != nil || errors.Is(err, writer.ErrThrottled) {
		err = nil // the next holder tries again
	}
	h.serving.Wait()
	stop()
	renewing.Wait()

	// Under another name, so that a renewal which the network delivers late fails.
	h.inherited = 0
	last := h.lease()
	last.holder, last.until = rand.Text(), time.Now()
	_, _ = h.store(context.WithoutCancel(ctx), h.id, last) // or else it runs out
	s.Crowd.learn(last)
	return true, err
}

func (h *holder) store(ctx context.Context, holder string, next lease) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, leaseLife)
	defer cancel()
	return h.Inbox.replaceLease(ctx, h.Name, holder, next)
}

// renew keeps the lease until ctx ends, or another process has it.
func (h *holder) renew(ctx context.Context) {
	for sleep(ctx, renewEvery) {
		kept, err := h.store(ctx, h.id, h.lease())
		if err == nil && !kept {
			return
		}
	}
}

func (h *holder) lease() lease {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.notePeak()
	now := time.Now()
	l := lease{holder: h.id, until: now.Add(leaseLife), done: h.reread, waiting: max(h.peak, h.inherited)}
	for _, stamp := range h.open {
		l.behind = l.behind || now.Sub(stamp) > behindAfter
		if stamp.Before(l.done) {
			l.done = stamp
		}
	}
	return l
}

// serve starts the inbox's entries, until end or until it has none to serve.
func (h *holder) serve(ctx context.Context, end time.Time) error {
	read := func(from, to time.Time) error {
		return h.Inbox.read(ctx, h.Name, from, to, func(e entry) { h.start(ctx, e) })
	}
	from := h.reread
	for first := true; ; first = false {
		now := time.Now()
		if err := read(from, now.Add(overlap)); err != nil {
			return err
		}
		from = now.Add(-overlap)

		settled := now.Add(-lateness)
		if first {
			h.noteReread(settled)
		} else if settled.Sub(h.reread) >= rereadEvery {
			if err := read(h.reread, settled); err != nil {
				return err
			}
			h.noteReread(settled)
		}
		if h.isIdle() || time.Now().After(end) || !sleep(ctx, readEvery-time.Since(now)) {
			return nil
		}
	}
}

func (h *holder) noteReread(upTo time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.reread = latest(h.reread, upTo)
}

// isIdle reports whether nothing is being served, and nothing more is expected.
func (h *holder) isIdle() bool {
	crowded := h.Crowd.outnumbers(h.Shards)
	h.mu.Lock()
	defer h.mu.Unlock()
	return len(h.open) == 0 && (!crowded || time.Since(h.active) > linger)
}

// start applies an entry in the background, unless it is taken already or its caller has left.
func (h *holder) start(ctx context.Context, e entry) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.taken[e.key] || time.Now().After(e.deadline) {
		return
	}
	h.taken[e.key], h.open[e.key] = true, e.stamp
	h.notePeak()
	h.serving.Go(func() {
		err := h.apply(ctx, e)
		if err != nil && (ctx.Err() != nil || errors.Is(err, writer.ErrThrottled)) {
			return // it stays open, for the next holder
		}
		h.mu.Lock()
		defer h.mu.Unlock()
		h.notePeak()
		delete(h.open, e.key)
		h.active = time.Now()
	})
}

// notePeak needs the lock. Early in a term, many entries are the last holder's, and only being looked up.
func (h *holder) notePeak() {
	if time.Since(h.began) > Slow {
		h.peak = max(h.peak, len(h.open))
	}
}

func (h *holder) apply(ctx context.Context, e entry) error {
	op, err := ledger.ParseAs(ledger.Op{}, []byte(e.op))
	if err != nil {
		return err
	}
	op.Redelivered = e.stamp.Before(h.began) // the last holder may have served it
	ctx, cancel := context.WithDeadline(ctx, e.deadline)
	defer cancel()
	return h.Inbox.apply(context.WithValue(ctx, holdingKey{}, true), op)
}

type holdingKey struct{}

// isHolding reports whether ctx is that of an inbox's entry.
func isHolding(ctx context.Context) bool { return ctx.Value(holdingKey{}) != nil }

func latest(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
