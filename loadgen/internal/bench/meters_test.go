package bench

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hotshard/hotshard/loadgen/internal/price"
	"github.com/hotshard/hotshard/loadgen/internal/result"
	"github.com/hotshard/hotshard/sandbox/dynamo"
)

func TestMeters(t *testing.T) {
	const ms = time.Millisecond
	start := time.Unix(1_800_000_000, 0)
	got := Measurement{
		Start: start, Elapsed: 2 * time.Second, Useful: 2,
		Spans: []Span{{From: 0, To: 100 * ms}, {From: 900 * ms, To: 1200 * ms}, {From: 1000 * ms, To: 2000 * ms, Open: true}},
		Other: price.Usage{QueueRequests: 4, Invocations: 1, GigabyteSeconds: 0.15},
		Table: dynamo.Usage{Partitions: 2, WriteUnits: 1000, ReadUnits: 8, Writes: 50, ThrottledWrites: 10, Seconds: []dynamo.Second{
			{Time: start.Add(-time.Second), Partitions: []dynamo.Load{{WriteUnits: 7}, {}}},
			{Time: start.Add(time.Second), Partitions: []dynamo.Load{{WriteUnits: 200}, {WriteUnits: 800, ThrottledWrites: 10}}},
		}},
	}.Meters()
	want := &result.Meters{
		Seconds: 2, WriteUnits: 1000, ReadUnits: 8, WriteUnitsEach: 500, ThrottledWrites: 10, ThrottledShare: 0.2,
		TableUse: 0.25, BusiestPartitionUse: 0.4, Partitions: 2, P50Millis: 300, P99Millis: 1000, Cut: true,
		USDPerMillion: 314.9, USDByService: price.Cost{DynamoDB: 313, SQS: 0.8, Lambda: 1.1},
		Timeline: []result.Second{
			{Offered: 2, Done: 1, Backlog: 1, PartitionUnits: []float64{0, 0}},
			{Offered: 1, Done: 1, Backlog: 1, WriteUnits: 1000, ThrottledWrites: 10, PartitionUnits: []float64{200, 800}},
		},
	}
	if diff := cmp.Diff(want, got, cmpopts.EquateApprox(0, 1e-4)); diff != "" {
		t.Error(diff)
	}
}
