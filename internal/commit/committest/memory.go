package committest

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
)

// MeasureWaiting reports the heap and stacks of 10,000 callers whose
// transactions get no reply. Prepare returns their call, on a store that stands
// behind the stalled interceptor.
func MeasureWaiting(b *testing.B, prepare func(env *sandboxtest.Env, stalled model.Interceptor) (call func(n int))) {
	var most float64
	for b.Loop() {
		measured := make(chan struct{})
		call := prepare(New(b), func(_ context.Context, call model.Call, next func() error) error {
			if call.Operation == "TransactWriteItems" {
				<-measured
			}
			return next()
		})
		before := megabytesInUse()
		var started, crowd sync.WaitGroup
		for n := range 10_000 {
			started.Add(1)
			crowd.Go(func() {
				started.Done()
				call(n)
			})
		}
		started.Wait()
		time.Sleep(200 * time.Millisecond) // for the first transactions to be sent
		most = max(most, megabytesInUse()-before)
		close(measured)
		crowd.Wait()
	}
	b.ReportMetric(most, "MB")
}

func megabytesInUse() float64 {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return float64(m.HeapInuse+m.StackInuse) / 1e6
}
