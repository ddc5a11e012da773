// Package burst runs the telemetry scenarios: it sends a fleet's events at their
// own pace, whatever becomes of them, then reads the table back and checks it.
package burst

import (
	"context"
	"fmt"
	"time"

	"github.com/hotshard/hotshard/insights"
	"github.com/hotshard/hotshard/loadgen/internal/baseline"
	"github.com/hotshard/hotshard/loadgen/internal/bench"
	"github.com/hotshard/hotshard/loadgen/internal/price"
	"github.com/hotshard/hotshard/loadgen/internal/result"
	"github.com/hotshard/hotshard/loadgen/internal/traffic"
)

// A Scenario is a fleet and the table that it writes to.
type Scenario struct {
	// Load and Table describe it in words.
	Name, Load, Table string
	Fleet             traffic.Fleet
	// WriteUnits, if set, provisions the table, with auto scaling above it.
	WriteUnits int
}

// Rollout overloads a whole table, although no one key is hot.
var Rollout = Scenario{
	Name:  "rollout",
	Load:  "50,000 devices report every 30 s. A firmware update makes 300 of them report every 50 ms: 7,657 events a second",
	Table: "a new on-demand table",
	Fleet: traffic.Fleet{
		{Name: "sensor", Devices: 49_700, Every: 30 * time.Second},
		{Name: "sensor", Devices: 300, Every: 50 * time.Millisecond, Loud: true},
	},
}

// Runaway overloads one key of a table that has room to spare.
var Runaway = Scenario{
	Name:  "runaway",
	Load:  "50,000 devices report every 30 s, and one gateway sends 2,000 events a second of 1 KB of random text",
	Table: "a table of 12,000 write units",
	Fleet: traffic.Fleet{
		{Name: "sensor", Devices: 50_000, Every: 30 * time.Second},
		// As much text as lets an item for each event cost one write unit, not two.
		{Name: "gateway", Devices: 1, Every: 500 * time.Microsecond, TextBytes: 960, Loud: true},
	},
	WriteUnits: 12_000,
}

// Options are the choices of a telemetry run.
type Options struct {
	bench.Options
	// Drain is the most time that the queue gets to empty after the last event.
	Drain time.Duration
	// Via is hotshard's way in; empty means the queue. Baselines keep to the queue.
	Via string
	// Packed sends hotshard's events through a producer. Baselines, which do not
	// have one, still get one event a message.
	Packed bool
	// ReceiveTime is how long each of Lambda's receives from the queue takes.
	ReceiveTime time.Duration
	// Parameters override the template's, for every strategy.
	Parameters map[string]string

	// folding is what each reading that a run leaves in a page is charged. Run
	// measures it, unless it is set.
	folding price.Usage
}

// A strategy is hotshard with some template parameters, or else a baseline's layout.
type strategy struct {
	name, about string
	parameters  map[string]string
	layout      baseline.Layout
	// direct has the senders write the layout themselves.
	direct bool
}

var strategies = []strategy{
	{name: result.Hotshard, about: "many readings an item, and shards for hot devices"},
	{name: "per-event", about: "a put for each event", layout: baseline.PerEvent{}},
	{name: "fixed-shards", about: "a put for each event, and ten queries for each read", layout: baseline.PerEvent{Shards: 10}},
	{name: "per-second", about: "keeps only counts and sums, no readings or text", layout: baseline.PerSecond{}},
	{name: "unsharded", about: "hotshard with one shard", parameters: map[string]string{"MaxShards": "1"}},
	direct,
}

// Run runs s on the sandbox: hotshard alone, or with compare every strategy.
func (s Scenario) Run(ctx context.Context, o Options, compare bool) (result.Result, error) {
	out := o.Result(s.Name, s.Load+", on "+s.Table+".")
	out.ReceiveMillis, out.Parameters = new(bench.Millis(o.ReceiveTime)), o.Parameters
	out.Via = o.Via
	var err error
	if s.Name == SteadyName {
		out.Runs, err = s.runSteady(ctx, o, compare)
		return out, err
	}
	if o.folding == (price.Usage{}) {
		o.folding, err = s.foldingCost(ctx, o)
	}
	if err != nil {
		return out, err
	}
	for _, st := range strategies {
		run, err := s.runOnSandbox(ctx, st, o)
		if err != nil {
			return out, fmt.Errorf("%s: %w", st.name, err)
		}
		out.Runs = append(out.Runs, run.Run)
		if !compare {
			return out, nil
		}
	}
	if s.hasGateway() {
		s.Fleet = s.Fleet.Quiet()
		run, err := s.runOnSandbox(ctx, strategy{name: "no-gateway"}, o)
		if err != nil {
			return out, fmt.Errorf("the run with no gateway: %w", err)
		}
		out.Control = &run.Run
	}
	return out, nil
}

// hasGateway reports whether the burst comes from one device, the fleet's last.
func (s Scenario) hasGateway() bool {
	last := s.Fleet[len(s.Fleet)-1]
	return last.Loud && last.Devices == 1
}

// newRun returns the figures that a run has on any target.
func (s Scenario) newRun(st strategy, t *traffic.Traffic, tally traffic.Tally, lag time.Duration, verdict result.Verdict) result.Run {
	run := result.Run{
		Strategy: st.name, About: st.about,
		Sent: tally.Sent, Lost: tally.Lost, Duplicated: tally.Duplicated, Changed: tally.Changed, Verdict: verdict,
		Readings: &result.Readings{Stored: tally.Stored, Backlog: tally.Backlog, SenderLagMillis: bench.Millis(lag)},
	}
	if s.hasGateway() {
		run.Gateway = t.Device(t.Len() - 1).ID
		run.GatewayShards = shardsOf(run.Gateway, verdict.Insights)
	}
	return run
}

func shardsOf(device string, report *insights.Report) int {
	if report != nil {
		for _, d := range report.Devices {
			if d.ID == device {
				return d.Shards
			}
		}
	}
	return 0
}
