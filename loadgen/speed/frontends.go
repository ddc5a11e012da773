package main

import (
	"fmt"
	"iter"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hotshard/hotshard/sandbox/stack"
)

// file writes lines to a file, and returns its path.
func (r *rig) file(name string, lines iter.Seq[string]) string {
	path := filepath.Join(r.dir, name)
	check(os.WriteFile(path, []byte(strings.Join(slices.Collect(lines), "\n")+"\n"), 0o600))
	return path
}

// asCSV turns lines of [fourNumbers] into a header and rows.
func asCSV(lines iter.Seq[string]) iter.Seq[string] {
	notCells := regexp.MustCompile(`"\w+":|["{}]`)
	rows := []string{"deviceId,ts,temp,humidity,battery,rssi"}
	for l := range lines {
		rows = append(rows, notCells.ReplaceAllString(l, ""))
	}
	return slices.Values(rows)
}

func commandLine(r *rig, out *report) {
	const n = 500_000
	run := func(path string, runs, lines int, args ...string) {
		out.took(path, medians(runs, func(int) usage { return r.command(lines, "hotshard", args...) })[0], 200)
	}
	queue := "--telemetry-queue-url=" + r.stack.Queues[stack.TelemetryQueue].URL
	one := r.file("one.jsonl", fleet("a", 1, 1, time.Second, fourNumbers))
	run("`hotshard --version`", 21, 1, "--version")
	run("`send --direct`, one reading", 21, 1, "send", "--direct", one)
	run("`latest`", 21, 1, "latest", "a-00000")

	lines := fleet("b", 1000, n, time.Second, fourNumbers)
	jsonl, csv := r.file("many.jsonl", lines), r.file("many.csv", asCSV(fleet("c", 1, n, fastInterval, fourNumbers)))
	run("`send --direct`, 500,000 readings of 1,000 devices, JSON Lines", 1, 1, "send", "--direct", jsonl)
	run("`send --direct`, 500,000 readings of one device, CSV", 1, 1, "send", "--direct", csv)
	run("`send` to the queue, 500,000 readings, JSON Lines", 1, 1, "send", queue, jsonl)
	run("`query`, 500,000 readings", 3, n, "query", "c-00000")
	run("`export`, a million readings, JSON Lines", 3, 2*n+1, "export")
	run("`export`, a million readings, CSV", 3, 2*n+2, "export", "--format=csv")
}

func httpAPI(r *rig, out *report) {
	id, _ := r.fastDevice(1)
	devices, ledger := r.hotshard(stack.TelemetryAPIFunction), r.hotshard(stack.LedgerAPIFunction)
	get := func(path, target string) {
		out.took("HTTP, "+path, medians(21, func(int) usage { return devices.request(http.MethodGet, "/v1/devices/"+id+target, "") })[0], 0)
	}
	get("the latest reading", "/latest")
	get("a page of 10 readings", "/readings?limit=10")
	get("a page of 10,000 readings", "/readings?limit=10000")
	get("rollups of an hour at 20 Hz", "/rollups?step=1m")

	ledger.request(http.MethodPost, "/v1/stock/tea", `{"id":"first","quantity":1000}`)
	u := medians(21, func(run int) usage {
		return ledger.request(http.MethodPost, "/v1/counters/views", fmt.Sprintf(`{"id":"a%d","delta":1}`, run))
	}, func(run int) usage {
		return ledger.request(http.MethodPut, fmt.Sprint("/v1/orders/o", run), `{"items":[{"sku":"tea","quantity":1}]}`)
	})
	out.took("HTTP, an add to a counter", u[0], 0)
	out.took("HTTP, an order", u[1], 0)
}
