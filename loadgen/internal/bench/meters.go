package bench

import (
	"math"
	"slices"
	"time"

	"github.com/hotshard/hotshard/loadgen/internal/price"
	"github.com/hotshard/hotshard/loadgen/internal/result"
	"github.com/hotshard/hotshard/sandbox/dynamo"
)

// PartitionUnits is the write units a second that one partition serves.
const PartitionUnits = 1000

// A Span is one event or operation, in time since the start of its run.
type Span struct {
	From, To time.Duration
	// Skipped is waiting that the run left out. It counts in the latency.
	Skipped time.Duration
	// Open means that it was not done when the run ended, at To.
	Open bool
}

// Measurement is the raw record of a run.
type Measurement struct {
	Start   time.Time
	Elapsed time.Duration
	Spans   []Span
	// Useful counts what the costs are shared by: events stored, or operations applied.
	Useful int
	Table  dynamo.Usage
	// Other is what was billed outside the table.
	Other price.Usage
}

// Meters works out the figures.
func (m Measurement) Meters() *result.Meters {
	out := &result.Meters{
		Seconds: m.Elapsed.Seconds(), Partitions: m.Table.Partitions, Timeline: m.timeline(),
		WriteUnits: m.Table.WriteUnits, ReadUnits: m.Table.ReadUnits, ThrottledWrites: m.Table.ThrottledWrites,
		WriteUnitsEach: Share(m.Table.WriteUnits, float64(m.Useful)),
		ThrottledShare: Share(float64(m.Table.ThrottledWrites), float64(m.Table.Writes)),
		P50Millis:      Percentile(m.Spans, 0.5), P99Millis: Percentile(m.Spans, 0.99),
		Cut: slices.ContainsFunc(m.Spans, func(s Span) bool { return s.Open }),
	}
	units := make([]float64, m.Table.Partitions)
	for _, second := range out.Timeline {
		for p, u := range second.PartitionUnits {
			units[p] += u
		}
	}
	onePartition := PartitionUnits * out.Seconds
	out.TableUse = Share(out.WriteUnits, onePartition*float64(len(units)))
	out.BusiestPartitionUse = Share(slices.Max(units), onePartition)

	usage := m.Other
	usage.WriteUnits, usage.ReadUnits = out.WriteUnits, out.ReadUnits
	out.USDByService = usage.Cost().PerMillion(m.Useful)
	out.USDPerMillion = out.USDByService.Total()
	return out
}

func (m Measurement) timeline() []result.Second {
	const sliver = 0.1 // of a second at the end, which joins the one before it
	seconds := make([]result.Second, max(1, int(math.Ceil(m.Elapsed.Seconds()-sliver))))
	at := func(d time.Duration) *result.Second { return &seconds[min(int(d/time.Second), len(seconds)-1)] }
	for _, span := range m.Spans {
		if at(span.From).Offered++; !span.Open {
			at(span.To).Done++
		}
	}
	backlog := 0
	for i := range seconds {
		backlog += seconds[i].Offered - seconds[i].Done
		seconds[i].Backlog, seconds[i].PartitionUnits = backlog, make([]float64, m.Table.Partitions)
	}
	for _, metered := range m.Table.Seconds {
		if metered.Time.Before(m.Start) {
			continue
		}
		second := at(metered.Time.Sub(m.Start))
		for p, load := range metered.Partitions {
			second.PartitionUnits[p] += load.WriteUnits
			second.WriteUnits += load.WriteUnits
			second.ThrottledWrites += load.ThrottledWrites
		}
	}
	return seconds
}

// Percentile returns the milliseconds within which the share q of spans ended.
func Percentile(spans []Span, q float64) float64 {
	if len(spans) == 0 {
		return 0
	}
	lengths := make([]time.Duration, len(spans))
	for i, s := range spans {
		lengths[i] = s.To - s.From + s.Skipped
	}
	slices.Sort(lengths)
	return Millis(lengths[int(math.Ceil(q*float64(len(lengths))))-1])
}

// Millis returns d in milliseconds, to a tenth.
func Millis(d time.Duration) float64 { return math.Round(d.Seconds()*1e4) / 10 }

// Share returns part/whole, or 0 if there is no whole.
func Share(part, whole float64) float64 {
	if whole == 0 {
		return 0
	}
	return part / whole
}
