package aggregator

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hotshard/hotshard/event"
)

const (
	// deliveryLag is how long a reading may be on its way. A device that has been
	// heard within it does not count as having slowed down.
	deliveryLag = time.Minute
	// rateHorizon is how far before a device's newest reading others count in its rate.
	rateHorizon = 10 * rateMemory
)

// A DeviceState is what is last known of a device.
type DeviceState struct {
	Device string
	// LastSeen is the time of its newest reading.
	LastSeen time.Time
	// Interval estimates the time between its readings up to then. Zero if too
	// few of them are known.
	Interval time.Duration
	// PerMinute estimates its rate now, which falls while it is silent.
	PerMinute float64
	// Values are the newest of each name, sorted by name, within [MaxTraceNames]
	// and [MaxTraceText].
	Values []event.Value
}

// AppendJSON appends d in this form:
//
//	{"deviceId":"pump-7","lastSeen":"2026-03-04T05:06:07Z","perMinute":2,"values":{"bar":3.1}}
func (d DeviceState) AppendJSON(b []byte) []byte {
	b = appendQuoted(append(b, `{"deviceId":`...), d.Device)
	b = d.LastSeen.UTC().AppendFormat(append(b, `,"lastSeen":"`...), time.RFC3339Nano)
	b = strconv.AppendFloat(append(b, `","perMinute":`...), d.PerMinute, 'f', -1, 64)
	b = append(b, `,"values":{`...)
	for _, v := range d.Values {
		b = append(append(append(appendQuoted(b, v.Name), ':'), v.JSON...), ',')
	}
	return append(closeWith(b, '}'), '}')
}

// MarshalJSON returns what [DeviceState.AppendJSON] appends.
func (d DeviceState) MarshalJSON() ([]byte, error) { return d.AppendJSON(nil), nil }

// A Roster works out devices' states from pages and readings, which may come in
// any order and more than once. It is safe for concurrent use.
type Roster struct {
	now time.Time

	mu      sync.Mutex
	devices map[string]*heard
}

// heard is what a roster has of one device. It holds on to no page.
type heard struct {
	traces []row
	marks  []mark
}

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
	// A settledMark is a trace in a stored roster.
	settledMark
)

// NewRoster returns an empty roster that leaves out what has expired by now.
func NewRoster(now time.Time) *Roster {
	return &Roster{now: now, devices: map[string]*heard{}}
}

// AddPage adds the devices of p that keep accepts. A page is settled if it is part
// of a stored roster. It is quickest to add the newest pages first. If p lists no
// device that is kept, the rest of it is not read, and may be damaged.
func (r *Roster) AddPage(p Page, settled bool, keep func(device string) bool) error {
	rows, err := p.rowsOf(keep, r.now)
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, own := range runs(rows, func(a, b *row) bool { return a.Device == b.Device }) {
		r.add(own, p.Node.Depth(), settled)
	}
	return err
}

// rowsOf returns the rows that have not expired, of the devices that keep accepts.
func (p Page) rowsOf(keep func(device string) bool, now time.Time) ([]row, error) {
	ids, err := p.DeviceIDs()
	listed := len(ids)
	ids = slices.DeleteFunc(ids, func(id string) bool { return !keep(id) })
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	only := everyDevice
	if len(ids) == 1 {
		only = ids[0]
	}
	rows, err := p.appendRows(nil, only)
	return slices.DeleteFunc(rows, func(r row) bool {
		kept := len(ids) == listed
		if !kept {
			_, kept = slices.BinarySearch(ids, r.Device)
		}
		return !kept || r.expired(now)
	}), err
}

// AddReadings adds readings of one device, oldest first.
func (r *Roster) AddReadings(events []event.Event) {
	rows := make([]row, len(events))
	for i := range events {
		rows[i] = row{Event: &events[i], nanos: events[i].Time.UnixNano(), order: events[i].Order}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.add(tracesOf(rows), 0, false)
}

func (r *Roster) add(rows []row, depth int, settled bool) {
	if len(rows) == 0 {
		return
	}
	h := r.devices[rows[0].Device]
	if h == nil {
		h = &heard{}
		r.devices[strings.Clone(rows[0].Device)] = h
	}
	if !h.saysAll(rows) {
		merged := slices.Concat(rows, h.traces)
		sortByTime(merged)
		h.traces = tracesOf(merged)
		for i := range h.traces {
			h.traces[i] = detach(h.traces[i])
		}
	}
	newest := h.traces[len(h.traces)-1].nanos
	for i := range slices.Backward(rows) {
		m := mark{rows[i].nanos, float32(rows[i].earlier), uint16(rows[i].order), uint8(depth), readingMark}
		switch {
		case m.earlier == uncounted:
			continue
		case settled:
			m.kind = settledMark
		case rows[i].trace:
			m.kind = traceMark
		}
		h.marks = append(h.marks, m)
		if newest-m.nanos > int64(rateHorizon) { // one older mark tells a slow device's interval
			return
		}
	}
}

// saysAll reports whether the newest trace leaves nothing for rows to add.
func (h *heard) saysAll(rows []row) bool {
	if len(h.traces) == 0 {
		return false
	}
	last := &h.traces[len(h.traces)-1]
	sameName := func(a, b event.Value) bool { return a.Name == b.Name }
	for i := range rows {
		r := &rows[i]
		superseded := r.nanos < last.nanos && r.endOfLife() <= last.endOfLife()
		if !superseded || !slices.EqualFunc(r.Values, last.Values, sameName) {
			return false
		}
	}
	return true
}

// States yields the state of each device, in no order, once all has been added.
func (r *Roster) States() iter.Seq[DeviceState] {
	return func(yield func(DeviceState) bool) {
		for device, h := range r.devices {
			newest := h.traces[len(h.traces)-1]
			d := DeviceState{Device: device, LastSeen: newest.Time, Interval: h.interval(), Values: h.values()}
			d.PerMinute = perMinute(max(cmp.Or(d.Interval, rateMemory), r.now.Sub(d.LastSeen.Add(deliveryLag))))
			if !yield(d) {
				return
			}
		}
	}
}

func (h *heard) values() []event.Value {
	if len(h.traces) == 1 {
		return h.traces[0].Values
	}
	var values []event.Value
	for _, t := range slices.Backward(h.traces) {
		values = append(values, t.Values...)
	}
	slices.SortStableFunc(values, func(a, b event.Value) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(values, func(a, b event.Value) bool { return a.Name == b.Name })
}

// countedOnce returns the marks as rows for [earlierWeight]. While a fold is under
// way, or after one has died, a reading is both in a page and behind a trace. So
// it leaves out what a roster at the same depth or below reaches, and the readings
// up to one that has a trace.
func (h *heard) countedOnce() (rows []row) {
	slices.SortFunc(h.marks, func(a, b mark) int { // the newest first
		if a.nanos != b.nanos {
			return cmp.Compare(b.nanos, a.nanos)
		}
		return cmp.Or(cmp.Compare(b.kind, a.kind), cmp.Compare(b.earlier, a.earlier), cmp.Compare(b.order, a.order))
	})
	var (
		settled  [LeafDepth + 1]bool
		previous = mark{nanos: -1}
		traced   bool
	)
	rows = make([]row, 0, len(h.marks))
	for _, m := range h.marks {
		sameInstant := m.nanos == previous.nanos
		repeat := sameInstant && m.order == previous.order && m.earlier == previous.earlier
		traced = traced || sameInstant && m.kind == readingMark && previous.kind != readingMark
		reached := slices.Contains(settled[m.depth:], true)
		if m.kind == settledMark { // each node's roster has its own readings
			reached = settled[m.depth]
			settled[m.depth] = true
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
func (h *heard) interval() time.Duration {
	rows := h.countedOnce()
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
