package burst

import (
	"context"
	"maps"
	"strconv"
	"time"

	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/loadgen/internal/baseline"
	"github.com/hotshard/hotshard/loadgen/internal/bench"
	"github.com/hotshard/hotshard/loadgen/internal/result"
	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/sandbox/stack"
	"github.com/hotshard/hotshard/writer"
)

const (
	// Auto scaling is the template's. It needs two whole minutes over its
	// target, and two more to take effect.
	scalingTarget   = 0.7
	scalingMaxUnits = 40_000
	scalingTime     = 5 * time.Minute
)

// A trial is one strategy's run on a sandbox of its own.
type trial struct {
	Scenario
	*bench.Bench
	*feed
	strategy strategy
	options  Options
	table    string
	route    route
	clock    *stopwatch
}

func (s Scenario) runOnSandbox(ctx context.Context, st strategy, o Options) (result.Run, error) {
	parameters := map[string]string{}
	maps.Copy(parameters, o.Parameters)
	maps.Copy(parameters, st.parameters)
	if s.WriteUnits > 0 {
		parameters["TelemetryBillingMode"] = "PROVISIONED"
		parameters["MinWriteUnits"], parameters["MaxWriteUnits"] = strconv.Itoa(s.WriteUnits), strconv.Itoa(scalingMaxUnits)
	}
	b, err := bench.New(ctx, o.Seed, parameters)
	if err != nil {
		return result.Run{}, err
	}
	defer b.Close()
	o.Packed = o.Packed && st.layout == nil
	t := &trial{
		Scenario: s, Bench: b, feed: newFeed(s.Fleet, o, ""), strategy: st, options: o,
		table: b.Stack.Tables[stack.TelemetryTable].Name,
	}
	t.clock = newStopwatch(t.Traffic)
	if err := t.start(ctx); err != nil {
		return result.Run{}, err
	}
	if err := t.load(ctx); err != nil {
		return result.Run{}, err
	}
	return t.examine(ctx)
}

// start turns on the table's auto scaling, if it has any, and the strategy's route.
func (t *trial) start(ctx context.Context) (err error) {
	if t.WriteUnits > 0 {
		policy := dynamo.AutoScaling{Min: t.WriteUnits, Max: scalingMaxUnits, Target: scalingTarget}
		if err := t.DynamoDB.AutoScale(t.table, policy); err != nil {
			return err
		}
	}
	if t.strategy.direct {
		t.route = t.startDirectRoute(ctx)
		return nil
	}
	t.route, err = t.startQueueRoute()
	return err
}

// load sends the traffic, and lets it drain for a bounded time. Faults last as
// long as the sending.
func (t *trial) load(ctx context.Context) error {
	defer t.options.Watch(t.status)()
	to, err := t.route.open()
	if err != nil {
		return err
	}
	if t.options.Faults {
		t.Disturb()
	}
	if err := t.play(ctx, to); err != nil {
		return err
	}
	t.Calm()
	draining, cancel := context.WithTimeout(ctx, t.options.Drain)
	defer cancel()
	t.route.drain(draining)
	return ctx.Err()
}

func (t *trial) status() bench.Status {
	sent, stored := int(t.sent.Load()), int(t.clock.stopped.Load())
	status := bench.Status{Strategy: t.strategy.name, Stage: "sending", Done: sent, Total: t.Len()}
	if sent == t.Len() {
		status.Stage, status.Done = "draining", stored
	}
	status.Detail = result.Say("events, %d waiting", max(0, sent-stored))
	return status
}

// examine reads the meters and the verdict, and only then the table, so that
// the reading shows in neither.
func (t *trial) examine(ctx context.Context) (result.Run, error) {
	elapsed := time.Since(t.Start)
	t.Calm()
	table, verdict := t.DynamoDB.Usage(t.table), bench.Judge(ctx, t.AWSConfig(), t.table, t.Start)
	t.check.Queued(t.route.backlog()...)
	if err := t.verify(ctx); err != nil {
		return result.Run{}, err
	}

	run := t.newRun(t.strategy, t.Traffic, t.check.Tally(), t.lag, verdict)
	run.Packed = t.options.Packed
	all, quiet := t.clock.spans(elapsed)
	pipeline, billed := t.route.meters(run.Backlog)
	pipeline.QuietP99Millis = bench.Percentile(quiet, 0.99)
	run.Pipeline = &pipeline
	run.Meters = bench.Measurement{
		Start: t.Start, Elapsed: elapsed, Spans: all, Useful: run.Stored, Table: table, Other: billed,
	}.Meters()
	if n := len(table.Capacity); n > 0 {
		run.AutoScaling = &result.AutoScaling{
			Target: scalingTarget, FromUnits: t.WriteUnits, ToUnits: table.Capacity[n-1].WriteUnits, HadTime: elapsed >= scalingTime,
		}
	}
	return run, nil
}

func (t *trial) verify(ctx context.Context) error {
	awsConfig := t.ForChecking()
	if t.strategy.layout != nil {
		defer t.options.Watch(func() bench.Status { return bench.Status{Strategy: t.strategy.name, Stage: "reading back"} })()
		return baseline.ReadBack(ctx, awsConfig, t.strategy.layout, t.table, t.check)
	}
	// The reader is told the table and nothing else.
	a, err := app.New(awsConfig, app.Outputs(map[string]string{app.TelemetryTable.Output(): t.table}), writer.Config{})
	if err != nil {
		return err
	}
	store, err := a.Telemetry()
	if err != nil {
		return err
	}
	return t.readBack(ctx, t.options, t.strategy.name, store)
}
