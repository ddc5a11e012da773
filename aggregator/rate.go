package aggregator

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"time"
)

// A mark is a row as far as it matters for its device's rate.
type mark struct {
	nanos   int64
	earlier float32
	order   uint16
	// depth is that of its page's node.
	depth uint8
	kind  markKind
}

type markKind uint8

const (
	readingMark markKind = iota
	traceMark
	// A rosterMark is a trace in a stored roster.
	rosterMark
)

// earlierWeight sums up how much a device reported before the last of its rows.
// Each reading counts exp(-age/rateMemory), and a trace as the readings that it
// stands for. For a steady device the sum tells the time between two readings:
// rateMemory * ln(1 + 1/sum).
func earlierWeight(rows []row) float64 {
	last := rows[len(rows)-1].nanos
	sum, lastCounted := 0.0, false
	for i := range slices.Backward(rows) {
		r := &rows[i]
		switch {
		case r.earlier == uncounted:
		case r.nanos == last && !lastCounted:
			sum += r.earlier
			lastCounted = true
		default:
			sum += (1 + r.earlier) * math.Exp(float64(r.nanos-last)/float64(rateMemory))
		}
	}
	return min(sum, maxEarlier)
}

// countedOnce returns the marks as rows for [earlierWeight]. While a fold is under
// way, or after one has died, a reading is both in a page and behind a trace. So
// it leaves out what a roster at the same depth or below reaches, and the readings
// up to one that has a trace.
func (own *deviceRows) countedOnce() (rows []row) {
	slices.SortFunc(own.marks, func(a, b mark) int { // the newest first
		if a.nanos != b.nanos {
			return cmp.Compare(b.nanos, a.nanos)
		}
		return cmp.Or(cmp.Compare(b.kind, a.kind), cmp.Compare(b.earlier, a.earlier), cmp.Compare(b.order, a.order))
	})
	var (
		rosterSeen [LeafDepth + 1]bool
		previous   = mark{nanos: -1}
		traced     bool
	)
	rows = make([]row, 0, len(own.marks))
	for _, m := range own.marks {
		sameInstant := m.nanos == previous.nanos
		repeat := sameInstant && m.order == previous.order && m.earlier == previous.earlier
		traced = traced || sameInstant && m.kind == readingMark && previous.kind != readingMark
		reached := slices.Contains(rosterSeen[m.depth:], true)
		if m.kind == rosterMark { // each node's roster has its own readings
			reached = rosterSeen[m.depth]
			rosterSeen[m.depth] = true
		}
		if !repeat && !reached && (!traced || m.kind != readingMark) {
			rows = append(rows, row{nanos: m.nanos, earlier: float64(m.earlier)})
		}
		previous = m
	}
	slices.Reverse(rows)
	return rows
}

// interval inverts [earlierWeight].
func (own *deviceRows) interval() time.Duration {
	rows := own.countedOnce()
	if len(rows) == 0 {
		return 0
	}
	minutes := math.Log1p(1 / earlierWeight(rows))
	if math.IsInf(minutes, 0) {
		return 0
	}
	return max(1, time.Duration(minutes*float64(rateMemory)))
}

// perMinute returns the rate of an interval, to three digits.
func perMinute(interval time.Duration) float64 {
	rate, _ := strconv.ParseFloat(strconv.FormatFloat(1/interval.Minutes(), 'e', 2, 64), 64)
	return rate
}
