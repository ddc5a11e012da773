package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/stack"
)

const (
	fastInterval = 50 * time.Millisecond
	fastHour     = int(time.Hour / fastInterval)
	quietHour    = 120
)

// fastDevice stores so many hours of a 20 Hz device, and returns its id and lines.
func (r *rig) fastDevice(hours int) (id string, lines []string) {
	name := fmt.Sprintf("fast%02d", hours)
	lines = slices.Collect(fleet(name, 1, hours*fastHour, fastInterval, fourNumbers))
	r.seed(dealt(lines))
	return name + "-00000", lines
}

// quietDevice is the same for an hour of a device whose readings each came alone.
func (r *rig) quietDevice() (id string, lines []string) {
	lines = slices.Collect(fleet("quiet", 1, quietHour, time.Hour/quietHour, fourNumbers))
	r.seed(slices.Collect(slices.Chunk(lines, 1)))
	return "quiet-00000", lines
}

// seedBaseline stores lines through the usual handler.
func (r *rig) seedBaseline(lines []string) {
	f := r.baseline("handler", nil)
	defer f.Close()
	for len(lines) > 0 {
		b := fill(slices.Values(lines))
		f.consume(b.payload)
		lines = lines[b.messages:]
	}
}

func reads(r *rig, out *report) {
	id, lines := r.fastDevice(1)
	r.seedBaseline(lines)
	for _, read := range []struct {
		name  string
		lines int
		flags []string
	}{{"raw", fastHour, nil}, {"as rollups of a minute", 60, []string{"--step=1m"}}} {
		u := medians(9,
			func(int) usage { return r.command(read.lines, "hotshard", append(read.flags, "query", id)...) },
			func(int) usage {
				return r.command(read.lines, "reader", append(read.flags, "--table", r.table, "--device", id)...)
			})
		out.less("An hour of a 20 Hz device, "+read.name+", read units: one item an event", plain, u[0].readUnits, u[1].readUnits, 2)
		out.less("The same, elapsed", millis, u[0].elapsed, u[1].elapsed, 3)
		out.less("The same, processor time", millis, u[0].processor, u[1].processor, 3)
	}
}

func rounds(r *rig, out *report) {
	id, lines := r.quietDevice()
	r.seedBaseline(lines)
	// The baseline would find the latest with one request too.
	baseline := r.countRounds(func() { r.command(quietHour, "reader", "--table", r.table, "--device", id) })
	hour := r.countRounds(func() {
		r.command(quietHour, "hotshard", "query", id, "--from", epoch.Format(time.RFC3339), "--to", epoch.Add(time.Hour).Format(time.RFC3339))
	})
	api := r.hotshard(stack.TelemetryAPIFunction)
	page := r.countRounds(func() { api.request(http.MethodGet, "/v1/devices/"+id+"/readings", "") })
	latest := r.countRounds(func() { r.command(1, "hotshard", "latest", id) })
	out.oneRound("An hour of a quiet device, rounds of requests", hour, baseline)
	out.oneRound("The same, over HTTP", page, baseline)
	out.oneRound("`latest`, rounds of requests", latest, baseline)
}

// countRounds returns the longest chain of requests in which each began after
// the one before it had ended. It holds each, so that parallel ones overlap.
func (r *rig) countRounds(job func()) float64 {
	var (
		mu    sync.Mutex
		ended float64
	)
	r.sandbox.Intercept(func(_ context.Context, _ model.Call, next func() error) error {
		mu.Lock()
		round := ended + 1
		mu.Unlock()
		time.Sleep(200 * time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		ended = max(ended, round)
		return next()
	})
	defer r.sandbox.Intercept(nil)
	job()
	mu.Lock()
	defer mu.Unlock()
	return ended
}
