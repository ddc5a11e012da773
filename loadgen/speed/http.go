package main

import (
	"fmt"
	"net/http"

	"github.com/hotshard/hotshard/sandbox/stack"
)

// httpAPI times requests to the two API functions.
func httpAPI(r *rig) table {
	const runs = 21
	out := newUsageTable("Request")

	id, hour := r.seedFastDevice(1)
	field := hour.Event(0).Values[0].Name
	telemetry := r.startFunction(stack.TelemetryAPIFunction)
	get := func(path string) job {
		return func(int) usage { return telemetry.request(http.MethodGet, "/v1/devices/"+id+path, "") }
	}
	out.addUsage("The latest reading", median(runs, get("/latest")))
	out.addUsage("A page of 10 readings", median(runs, get("/readings?limit=10")))
	out.addUsage("A page of 10,000 readings", median(runs, get("/readings?limit=10000")))
	out.addUsage("The newest 10,000, one field", median(runs, get("/readings?limit=10000&order=desc&fields="+field)))
	out.addUsage("Rollups of an hour at 20 Hz", median(runs, get("/rollups?step=1m")))
	out.addUsage("The same, with percentiles", median(runs, get("/rollups?step=1m&percentiles=50,95")))

	ledger := r.startFunction(stack.LedgerAPIFunction)
	restock(ledger, "tea", 1000)
	out.addUsage("An add to a counter", median(runs, func(run int) usage {
		return ledger.request(http.MethodPost, "/v1/counters/views", fmt.Sprintf(`{"id":"add-%d","delta":1}`, run))
	}))
	out.addUsage("An order", median(runs, func(run int) usage {
		const cart = `{"items":[{"sku":"tea","quantity":1}]}`
		return ledger.request(http.MethodPut, fmt.Sprint("/v1/orders/order-", run), cart)
	}))
	return out
}

// restock gives a new product its units.
func restock(ledgerAPI function, sku string, units int) {
	ledgerAPI.request(http.MethodPost, "/v1/stock/"+sku, fmt.Sprintf(`{"id":"first","quantity":%d}`, units))
}
