package burst

import (
	"context"
	"io"
	"maps"
	"strconv"
	"time"

	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/internal/service/local"
	"github.com/hotshard/hotshard/loadgen/internal/baseline"
	"github.com/hotshard/hotshard/loadgen/internal/bench"
	"github.com/hotshard/hotshard/loadgen/internal/price"
	"github.com/hotshard/hotshard/loadgen/internal/result"
	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/sandbox/mapping"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/queue"
	"github.com/hotshard/hotshard/sandbox/stack"
	"github.com/hotshard/hotshard/writer"
)

const (
	// killChance is the share of invocations that faults end early.
	killChance = 0.1
	// faultyVisibility stands in, under faults, for the minutes after which a
	// killed function's messages would come again.
	faultyVisibility = 2 * time.Second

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
	queue    *queue.Queue
	function *mapping.Mapping
	clock    *stopwatch
}

func (s Scenario) runOnSandbox(ctx context.Context, st strategy, o Options) (result.Run, error) {
	parameters := map[string]string{}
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
		table: b.Stack.Tables[stack.TelemetryTable].Name, queue: b.Stack.Queue(stack.TelemetryQueue),
	}
	t.clock = newStopwatch(t.Traffic)
	if err := t.start(); err != nil {
		return result.Run{}, err
	}
	if err := t.load(ctx); err != nil {
		return result.Run{}, err
	}
	return t.examine(ctx)
}

// start puts the strategy's function behind the template's event source mapping.
func (t *trial) start() (err error) {
	if t.WriteUnits > 0 {
		policy := dynamo.AutoScaling{Min: t.WriteUnits, Max: scalingMaxUnits, Target: scalingTarget}
		if err := t.DynamoDB.AutoScale(t.table, policy); err != nil {
			return err
		}
	}
	factory := local.Function(t.Sandbox, t.Stack.Functions[stack.IngestFunction], io.Discard)
	if t.strategy.layout != nil {
		consumer := baseline.Consumer{Layout: t.strategy.layout, Table: t.table, QueueURL: t.queue.URL(), Stored: t.clock.stop}
		factory = func(ctx context.Context) (mapping.Function, error) {
			return consumer.Start(t.AWSConfig(model.WithLifetime(ctx))), nil
		}
	}
	cfg := t.Stack.MappingConfig(stack.TelemetryQueue, factory)
	cfg.OnBatch = t.onBatch
	t.function, err = t.Map(cfg)
	return err
}

// onBatch times hotshard's events by the end of their invocation, which is later
// than their write. Baselines report the write itself.
func (t *trial) onBatch(batch mapping.Batch) {
	for _, r := range batch.Records {
		switch {
		case r.Succeeded && t.strategy.layout == nil:
			t.clock.stopAll(t.IndexesIn(r.Body), batch.Finished)
		case !r.Succeeded && t.options.Faults:
			_ = t.queue.ChangeVisibility(r.Receipt, faultyVisibility) // fails if it has come again already
		}
	}
}

// load sends the traffic, and lets the queue drain for a bounded time. Faults
// last as long as the sending.
func (t *trial) load(ctx context.Context) (err error) {
	defer t.options.Watch(t.status)()
	to := outlet{t.sendSingly, func(context.Context) error { return nil }}
	if t.options.Packed {
		if to, err = t.packed(t.AWSConfig(), t.queue.URL()); err != nil {
			return err
		}
	}
	if t.options.Faults {
		t.Disturb()
		t.function.SetFaults(mapping.Faults{Kill: killChance})
	}
	if err := t.play(ctx, to); err != nil {
		return err
	}
	t.function.SetFaults(mapping.Faults{})
	t.Calm()
	draining, cancel := context.WithTimeout(ctx, t.options.Drain)
	defer cancel()
	_ = t.queue.WaitEmpty(draining) // what is left is the backlog
	t.function.Close()
	return ctx.Err()
}

// sendSingly is billed as one request for each event, as devices send them.
func (t *trial) sendSingly(_ context.Context, lot []int) error {
	for _, i := range lot {
		if _, err := t.queue.Send(queue.Message{Body: t.Body(i)}); err != nil {
			return err
		}
	}
	return nil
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
	left := t.queue.Peek()
	for _, message := range left {
		t.check.Queued(t.IndexesIn(message.Body)...)
	}
	if err := t.verify(ctx); err != nil {
		return result.Run{}, err
	}

	run := t.newRun(t.strategy, t.Traffic, t.check.Tally(), t.lag, verdict)
	run.Packed = t.options.Packed
	function, sqs := t.function.Usage(), t.queue.Usage()
	all, quiet := t.clock.spans(elapsed)
	billed := price.Usage{
		QueueRequests:   float64(sqs.Requests),
		Invocations:     float64(function.Invocations),
		GigabyteSeconds: function.Billed.Seconds() * float64(t.Stack.Functions[stack.IngestFunction].MemoryMB) / 1024,
	}
	if !run.Packed {
		billed.QueueRequests -= float64(run.Backlog) // sending them is no cost of the events that were stored
	}
	run.Meters = bench.Measurement{Start: t.Start, Elapsed: elapsed, Spans: all, Useful: run.Stored, Table: table, Other: billed}.Meters()
	run.Pipeline = &result.Pipeline{
		PeakConcurrency: function.PeakConcurrency, Invocations: function.Invocations, Killed: function.Kills,
		Redelivered: sqs.Redelivered + sqs.Repeated, QueueRequests: sqs.Requests, QuietP99Millis: bench.Percentile(quiet, 0.99),
	}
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
