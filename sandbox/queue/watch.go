package queue

import (
	"context"
	"math"
	"time"
)

// watch wakes those who wait for a queue to change.
type watch struct {
	available, empty signal
	timer            *time.Timer // runs only while somebody waits
	timerDue         int64
}

// A signal is a channel that exists only while somebody waits for it.
type signal chan struct{}

func (s *signal) wait() <-chan struct{} {
	if *s == nil {
		*s = make(signal)
	}
	return *s
}

func (s *signal) fire() {
	if *s != nil {
		close(*s)
		*s = nil
	}
}

// Available returns a channel that is closed once a receive may find a message.
func (q *Queue) Available() <-chan struct{} {
	q.lock()
	defer q.unlock()
	return q.watch.available.wait()
}

// WaitEmpty waits until no message is visible, delayed or in flight.
func (q *Queue) WaitEmpty(ctx context.Context) error {
	q.lock()
	empty := q.watch.empty.wait()
	q.unlock()
	select {
	case <-empty:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// notify wakes waiters, and sets the timer for the next change that time alone brings.
func (q *Queue) notify() {
	w := &q.watch
	if q.ready.Len() > 0 && !q.full() {
		w.available.fire()
	}
	oldest := q.byAge.due(math.MaxInt64)
	if oldest == nil {
		w.empty.fire()
		return
	}
	if w.available == nil && w.empty == nil {
		return
	}
	due := oldest.age.key + int64(q.settings.Retention)
	if m := q.hidden.due(due); m != nil {
		due = m.hidden.key
	}
	if w.timer != nil {
		if w.timerDue <= due {
			return
		}
		w.timer.Stop()
	}
	w.timerDue = due
	w.timer = time.AfterFunc(time.Until(time.Unix(0, due)), func() {
		q.lock()
		defer q.unlock()
		if w.timerDue == due {
			w.timer = nil
		}
	})
}
