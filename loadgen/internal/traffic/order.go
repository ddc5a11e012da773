package traffic

import (
	"iter"
	"math/rand/v2"
	"time"
)

// InOrder returns every index, in the order in which the events are due. Unlike
// [Traffic.Ticks] it spends nothing on the time between events, so it suits runs
// of hours or days.
func (t *Traffic) InOrder() iter.Seq[int] {
	return func(yield func(int) bool) {
		taken := make([]int, len(t.streams))
		for range t.Len() {
			var earliest, index int
			found := false
			for k := range t.streams {
				s := &t.streams[k]
				if taken[k] == s.events {
					continue
				}
				next := s.first + taken[k]
				if !found || t.Due(next) < t.Due(index) {
					earliest, index, found = k, next, true
				}
			}
			taken[earliest]++
			if !yield(index) {
				return
			}
		}
	}
}

// Ticks returns the indexes in order of time, a few milliseconds' worth at once,
// each lot with the time at which to send it. The lots vary in length and are
// shuffled: a steady beat could deal a device to the same poller every time,
// which would flatter aggregation.
func (t *Traffic) Ticks() iter.Seq2[time.Duration, []int] {
	return func(yield func(time.Duration, []int) bool) {
		rng, next := rand.New(t.random(-1)), make([]int, len(t.streams))
		for now := time.Duration(0); now < t.Duration; {
			now = min(now+time.Millisecond+time.Duration(rng.Int64N(int64(8*time.Millisecond))), t.Duration)
			var lot []int
			for k, s := range t.streams {
				for ; next[k] < s.events && t.Due(s.first+next[k]) <= now; next[k]++ {
					lot = append(lot, s.first+next[k])
				}
			}
			rng.Shuffle(len(lot), func(a, b int) { lot[a], lot[b] = lot[b], lot[a] })
			if len(lot) > 0 && !yield(now, lot) {
				return
			}
		}
	}
}
