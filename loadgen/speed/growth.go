package main

import (
	"fmt"
	"net/http"
	"time"

	"github.com/hotshard/hotshard/sandbox/stack"
)

const (
	// maxGrowth is the most that ten times the work may multiply the time by.
	maxGrowth = 12
	// flat is the same for memory that should not grow, allowing for the collector.
	flat = 1.25
)

func growth(r *rig, out *report) {
	// tenfold gives one warm function batches of a size and of ten times that.
	tenfold := func(id string, usual int, next func(name string, size int) batch) []usage {
		f := r.hotshard(id)
		defer f.Close()
		job := func(size int) func(int) usage {
			return func(run int) usage { return f.consume(next(fmt.Sprintf("%d-%d", size, run), size).payload) }
		}
		job(10 * usual)(-1)
		return medians(7, job(usual), job(10*usual))
	}
	u := tenfold(stack.IngestFunction, 500, func(name string, devices int) batch {
		return fill(fleet(name, devices, devices, time.Second, fourNumbers))
	})
	out.grows("Ingest of 500 devices, processor time", millis, u[0].processor, u[1].processor, maxGrowth)

	u = tenfold(stack.IngestFunction, 100, func(name string, fields int) batch {
		return fill(fleet(name, 20, 400, fastInterval, wide(fields)))
	})
	out.grows("Ingest of 400 events of 100 fields, processor time", millis, u[0].processor, u[1].processor, maxGrowth)

	api := r.hotshard(stack.LedgerAPIFunction)
	u = tenfold(stack.LedgerFunction, 500, func(sku string, orders int) batch {
		api.request(http.MethodPost, "/v1/stock/"+sku, fmt.Sprintf(`{"id":"first","quantity":%d}`, orders*8/10))
		return fill(func(yield func(string) bool) {
			for i := 0; i < orders && yield(fmt.Sprintf(`{"op":"order","id":"%s-%d","items":[{"sku":%[1]q,"quantity":1}]}`, sku, i)); i++ {
			}
		})
	})
	out.grows("500 orders that wait for one product, processor time", millis, u[0].processor, u[1].processor, maxGrowth)
	out.grows("The same, elapsed", millis, u[0].elapsed, u[1].elapsed, maxGrowth)

	query := func(hours int) func(int) usage {
		id, _ := r.fastDevice(hours)
		return func(int) usage { return r.command(hours*fastHour, "hotshard", "query", id) }
	}
	u = medians(5, query(2), query(20)) // an hour is over before the heap has settled
	out.grows("Query of two hours at 20 Hz, processor time", millis, u[0].processor, u[1].processor, maxGrowth)
	out.grows("The same, elapsed", millis, u[0].elapsed, u[1].elapsed, maxGrowth)
	out.grows("The same, peak memory", megabytes, u[0].peak, u[1].peak, flat)
}
