package commit

import (
	"context"
	"math"
	"sync"
	"time"
)

const (
	// A throttle cuts the pace to this share of what it was.
	paceCut = 0.7
	// Throttles within cutEvery are one: their transactions were on their way together.
	cutEvery = 300 * time.Millisecond
	// The pace then rises with the square of time: it has doubled after paceDoubles,
	// and is free after paceEnds.
	paceDoubles, paceEnds = 4 * time.Second, 20 * time.Second
	// slowestPace is in actions a second.
	slowestPace = MaxGroup
)

// A Pace spaces a process's large transactions while the table is short of
// capacity. One throttled item cancels a transaction, and all of its other items
// are billed, so that senders who only retry spend the table on nothing.
// The zero value holds nothing back. It is safe for concurrent use.
type Pace struct {
	mu   sync.Mutex
	rate float64 // actions a second, at the last cut
	cut  time.Time
	next time.Time // when the next transaction may go
	// sent counts the actions of about the last second, as of sentAt.
	sent   float64
	sentAt time.Time
}

// current returns the actions a second, or 0 for any number.
func (p *Pace) current(now time.Time) float64 {
	since := now.Sub(p.cut)
	if since > paceEnds {
		return 0
	}
	growth := since.Seconds() / paceDoubles.Seconds()
	return p.rate * (1 + growth*growth)
}

// wait returns when a transaction of so many actions may go, or ctx ends.
func (p *Pace) wait(ctx context.Context, actions int) {
	for {
		delay := p.admit(actions)
		if delay <= 0 || !sleep(ctx, delay) {
			return
		}
	}
}

// admit counts a transaction as sent, or returns how long it must wait to ask again.
func (p *Pace) admit(actions int) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if now.Before(p.next) {
		return p.next.Sub(now)
	}
	if rate := p.current(now); rate > 0 {
		p.next = now.Add(time.Duration(float64(actions) / rate * float64(time.Second)))
	}
	p.sent, p.sentAt = p.lately(now)+float64(actions), now
	return 0
}

func (p *Pace) lately(now time.Time) float64 { return p.sent * math.Exp(-now.Sub(p.sentAt).Seconds()) }

func (p *Pace) noteThrottle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	// The pause lets the table bank what a whole transaction needs.
	p.next = latest(p.next, now.Add(cutEvery/2))
	if now.Sub(p.cut) < cutEvery {
		return
	}
	rate := p.lately(now)
	if allowed := p.current(now); allowed > 0 {
		rate = min(rate, allowed)
	}
	p.rate, p.cut = max(rate*paceCut, slowestPace), now
}
