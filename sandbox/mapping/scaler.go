package mapping

import (
	"time"

	"github.com/hotshard/hotshard/sandbox/queue"
)

const (
	// Lambda starts with five pollers, and adds up to 300 a minute.
	firstPollers = 5
	scaleEvery   = time.Minute / 300
	// shrinkAfter is how long no backlog must have formed before pollers leave.
	// AWS gives no figure; this is one long poll.
	shrinkAfter = queue.MaxWait
)

// A scaler decides how many pollers a mapping has. A backlog is messages that
// have waited for scaleEvery with the queue never found empty.
type scaler struct {
	pollers, most int

	waitingSince time.Time // zero while no message waits
	lastBacklog  time.Time
	lastChange   time.Time
}

func newScaler(most int) scaler { return scaler{pollers: min(firstPollers, most), most: most} }

// noteWaiting records that messages wait which no poller is free to take.
func (s *scaler) noteWaiting(now time.Time) {
	if s.waitingSince.IsZero() {
		s.waitingSince = now
	}
	if now.Sub(s.waitingSince) >= scaleEvery {
		s.lastBacklog = now
	}
}

func (s *scaler) noteEmpty() { s.waitingSince = time.Time{} }

// growsAt returns when a poller joins if nothing changes, or zero.
func (s *scaler) growsAt() time.Time {
	if s.pollers == s.most || s.waitingSince.IsZero() {
		return time.Time{}
	}
	return later(s.waitingSince, s.lastChange).Add(scaleEvery)
}

// shrinksAt returns when a poller with no batch leaves if nothing changes, or zero.
func (s *scaler) shrinksAt() time.Time {
	if s.pollers <= firstPollers {
		return time.Time{}
	}
	return later(s.lastBacklog.Add(shrinkAfter), s.lastChange.Add(scaleEvery))
}

func (s *scaler) change(by int, now time.Time) {
	s.pollers += by
	s.lastChange = now
	if by > 0 {
		s.lastBacklog = now
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
