package writer_test

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/writer"
)

// load keeps callers busy until the returned function is called, and counts
// their successes.
func load(t *testing.T, callers int, done *atomic.Int64, call func(ctx context.Context, caller int) error) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	for caller := range callers {
		wg.Go(func() {
			for ctx.Err() == nil {
				if call(ctx, caller) == nil {
					done.Add(1)
				}
			}
		})
	}
	return func() { cancel(); wg.Wait() }
}

func putting(table *writer.Table, prefix string) func(context.Context, int) error {
	return func(ctx context.Context, caller int) error {
		errs, _ := table.Put(ctx, items(fmt.Sprint(prefix, caller), 1))
		return cmp.Or(errs...)
	}
}

func transacting(table *writer.Table) func(context.Context, int) error {
	return func(ctx context.Context, caller int) error {
		return table.Transact(ctx, []writer.Action{{Key: writer.Key{Partition: fmt.Sprint("order", caller), Sort: "x"}, Put: writer.Attrs{}}})
	}
}

// during returns how much done grows in d.
func during(d time.Duration, done *atomic.Int64) float64 {
	before := done.Load()
	time.Sleep(d)
	return float64(done.Load() - before)
}

// shareOfSpeed returns what is left of the quiet and the ledger lanes' speed
// while one hot key is always throttled.
func shareOfSpeed(t *testing.T, merged bool) (quiet, orders float64) {
	inVirtualTime(t, func(t *testing.T, r rig) {
		if merged {
			r.w.MergeLanes()
		}
		var puts, transactions, ignored atomic.Int64
		defer load(t, 2, &puts, putting(r.table, "quiet"))()
		defer load(t, 2, &transactions, transacting(r.table.On(writer.Ledger)))()
		time.Sleep(time.Second)
		fullQuiet, fullOrders := float64(puts.Swap(0)), float64(transactions.Swap(0))

		r.DynamoDB.SetFaults(throttleKeys("stuck"))
		defer load(t, 4, &ignored, putting(r.table.On(writer.Hot), "stuck"))()
		time.Sleep(5 * time.Second)
		quiet, orders = float64(puts.Load())/5/fullQuiet, float64(transactions.Load())/5/fullOrders
	})
	return quiet, orders
}

func TestAThrottledKeyDoesNotSlowOtherLanes(t *testing.T) {
	if quiet, orders := shareOfSpeed(t, false); quiet < 0.99 || orders < 0.99 {
		t.Errorf("quiet devices kept %.2f of their speed, and orders %.2f", quiet, orders)
	}
	if quiet, orders := shareOfSpeed(t, true); quiet > 0.5 || orders > 0.5 {
		t.Errorf("this test cannot fail: with one client, quiet devices kept %.2f and orders %.2f", quiet, orders)
	}
}

func TestALaneRecoversWithinTwoSeconds(t *testing.T) {
	for name, c := range map[string]struct {
		faults dynamo.Faults
		length time.Duration
	}{
		"a moment":          {dynamo.Faults{Throttle: 1}, 15 * time.Millisecond},
		"a part, for long":  {dynamo.Faults{Throttle: 0.3}, 10 * time.Second},
		"an outage":         {dynamo.Faults{Throttle: 1}, 2 * time.Minute},
		"unprocessed items": {dynamo.Faults{Unprocessed: 0.5}, 3 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(t *testing.T, r rig) {
				const callers = 4
				var puts, transactions atomic.Int64
				defer load(t, callers, &puts, func(ctx context.Context, caller int) error {
					errs, _ := r.table.Put(ctx, items(fmt.Sprint("d", caller), 5))
					return cmp.Or(errs...)
				})()
				defer load(t, callers, &transactions, transacting(r.table.On(writer.Ledger)))()
				speeds := func() [2]float64 {
					before := transactions.Load()
					return [2]float64{during(250*time.Millisecond, &puts), float64(transactions.Load() - before)}
				}
				time.Sleep(2 * time.Second)
				full := speeds()

				writes := r.DynamoDB.Usage(r.TelemetryTable).Writes
				r.DynamoDB.SetFaults(c.faults)
				time.Sleep(c.length)
				r.DynamoDB.SetFaults(dynamo.Faults{})
				perSecond := float64(r.DynamoDB.Usage(r.TelemetryTable).Writes-writes) / c.length.Seconds()
				if c.length > time.Minute && perSecond > 100 {
					t.Errorf("%.0f writes a second were offered during the outage", perSecond)
				}

				time.Sleep(1750 * time.Millisecond)
				if now := speeds(); now[0] < 0.9*full[0] || now[1] < 0.9*full[1] {
					t.Errorf("puts and transactions are at %v, from %v", now, full)
				}
			})
		})
	}
}

func TestAThrottleInOneBurstDoesNotSlowTheNext(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r rig) {
		burst := func(faults dynamo.Faults) time.Duration {
			time.Sleep(20 * time.Second)
			r.DynamoDB.SetFaults(faults)
			start := time.Now()
			mustPut(t, r.table, items("d%d", 1800))
			return time.Since(start)
		}
		first, throttled, next := burst(dynamo.Faults{}), burst(dynamo.Faults{Unprocessed: 0.05}), burst(dynamo.Faults{})
		if throttled <= first || next > first*10/9 {
			t.Errorf("bursts took %v, then %v with throttles, then %v", first, throttled, next)
		}
	})
}
