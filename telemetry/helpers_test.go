package telemetry_test

import (
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/shardkey"
	"github.com/hotshard/hotshard/telemetry"
	"github.com/hotshard/hotshard/writer"
)

var epoch = time.Date(2026, 3, 4, 5, 0, 0, 0, time.UTC)

// A process is a store on a writer of its own, with the plain table beside it.
type process struct {
	*telemetry.Store
	t     testing.TB
	table *writer.Table
}

func start(t testing.TB, tables sandboxtest.Tables, cfg telemetry.Config) process {
	t.Helper()
	w, err := writer.New(tables.AWS, writer.Config{AttemptTimeout: time.Minute})
	if err != nil {
		t.Fatal(err)
	}
	store, err := telemetry.New(w, tables.TelemetryTable, cfg)
	if err != nil {
		t.Fatal(err)
	}
	table, _ := w.Table(tables.TelemetryTable, cfg.Schema)
	return process{store, t, table}
}

func inVirtualTime(t *testing.T, cfg dynamo.Config, test func(*testing.T, *sandboxtest.Env)) {
	t.Helper()
	inVirtualTimeFrom(t, time.Time{}, cfg, test)
}

// inVirtualTimeFrom moves the clock on before there is a sandbox, which would
// otherwise work through each minute on the way.
func inVirtualTimeFrom(t *testing.T, now time.Time, cfg dynamo.Config, test func(*testing.T, *sandboxtest.Env)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(now))
		test(t, sandboxtest.New(t, model.Config{Seed: 1, DynamoDB: cfg}))
	})
}

// onStorage runs a test on the tables of [sandboxtest.Storage], in virtual time if it can.
func onStorage(t *testing.T, test func(*testing.T, sandboxtest.Tables)) {
	t.Helper()
	run := func(t *testing.T) { test(t, sandboxtest.Storage(t)) }
	if sandboxtest.External() {
		run(t)
	} else {
		synctest.Test(t, run)
	}
}

func (p process) write(events ...event.Event) telemetry.Result {
	p.t.Helper()
	result, err := p.Write(p.t.Context(), events)
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}

func (p process) query(device string, r telemetry.Range) []event.Event {
	p.t.Helper()
	return collect(p.t, p.Query(p.t.Context(), device, r))
}

// holds checks that device reads back as want, in any order within an instant.
func (p process) holds(device string, want []event.Event) {
	p.t.Helper()
	got := p.query(device, telemetry.Range{})
	if !slices.IsSortedFunc(got, func(a, b event.Event) int { return a.Time.Compare(b.Time) }) {
		p.t.Errorf("%q is out of order", device)
	}
	same(p.t, got, want)
	if len(got) > 0 {
		latest, err := p.Latest(p.t.Context(), device)
		if err != nil {
			p.t.Fatal(err)
		}
		same(p.t, []event.Event{latest}, got[len(got)-1:])
	}
}

// partitions returns the table's partition keys, but for that of the control items.
func (p process) partitions() (keys []string) {
	for _, item := range collect(p.t, p.table.Keys(p.t.Context())) {
		if item.Key.Partition != shardkey.Control {
			keys = append(keys, item.Key.Partition)
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys)
}

func same(t testing.TB, got, want []event.Event) {
	t.Helper()
	if diff := cmp.Diff(lines(want), lines(got)); diff != "" {
		t.Fatalf("readings differ (-want +got):\n%.3000s", diff)
	}
}

func lines(events []event.Event) []string {
	list := make([]string, len(events))
	for i, e := range events {
		list[i] = string(e.AppendJSON(nil))
	}
	slices.Sort(list)
	return list
}

func collect[T any](t testing.TB, items iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for item, err := range items {
		if err != nil {
			t.Fatal(err)
		}
		list = append(list, item)
	}
	return list
}

func lastError[T any](items iter.Seq2[T, error]) (last error) {
	for _, last = range items {
	}
	return last
}

func reading(device string, after time.Duration, n int) event.Event {
	return event.Event{
		Device: device, Time: epoch.Add(after), Values: []event.Value{{Name: "n", JSON: strconv.Itoa(n)}},
	}
}

func series(device string, n int, every time.Duration) []event.Event {
	events := make([]event.Event, n)
	for i := range events {
		events[i] = reading(device, time.Duration(i)*every, i)
	}
	return events
}

// noisy returns readings of a kilobyte that does not compress much.
func noisy(device string, n int) []event.Event {
	random := rand.New(rand.NewPCG(1, 1))
	events := make([]event.Event, n)
	for i := range events {
		text := make([]byte, 1000)
		for j := range text {
			text[j] = byte('#' + random.IntN(56))
		}
		events[i] = event.Event{
			Device: device, Time: epoch.Add(time.Duration(i) * time.Microsecond),
			Values: []event.Value{{Name: "text", JSON: fmt.Sprintf("%q", text)}},
		}
	}
	return events
}

func (p process) fold(o telemetry.FoldOptions) telemetry.FoldResult {
	p.t.Helper()
	result, err := p.Fold(p.t.Context(), o)
	if err != nil {
		p.t.Fatal(err)
	}
	return result
}

// sharing starts a process on a table whose folder has just run.
func sharing(t *testing.T, tables sandboxtest.Tables, cfg telemetry.Config) process {
	t.Helper()
	p := start(t, tables, cfg)
	p.fold(telemetry.FoldOptions{})
	return p
}

// nodeItems returns the items of one section of the nodes: "#p#" or "#r#".
func (p process) nodeItems(section string) []writer.Item {
	return slices.DeleteFunc(collect(p.t, p.table.Scan(p.t.Context())), func(item writer.Item) bool {
		_, isNode := shardkey.ParseNode(item.Key.Partition)
		return !isNode || !strings.Contains(item.Key.Sort, section)
	})
}

// traced returns the devices that the pages and the rosters list.
func (p process) traced() (ids []string) {
	for _, item := range p.nodeItems("#") {
		list, _ := item.Bytes("ids")
		listed, err := aggregator.Page{Devices: list}.DeviceIDs()
		if err != nil {
			p.t.Fatal(err)
		}
		ids = append(ids, listed...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (p process) exports(want []event.Event) {
	p.t.Helper()
	same(p.t, collect(p.t, p.Export(p.t.Context())), want)
}

func of(device string, events []event.Event) []event.Event {
	return slices.DeleteFunc(slices.Clone(events), func(e event.Event) bool { return e.Device != device })
}

func fleet(n int, after time.Duration) (events []event.Event) {
	for i := range n {
		events = append(events, reading(fmt.Sprint("quiet", i), after, i))
	}
	return events
}

func throttle(matches func(pk string) bool) dynamo.Faults {
	return dynamo.Faults{ThrottleKey: func(_, pk string, write bool) bool { return write && matches(pk) }}
}

// intercepted starts a process whose every call goes through intercept.
func intercepted(t *testing.T, env *sandboxtest.Env, intercept func(call model.Call, next func() error) error) process {
	tables := env.Tables
	tables.AWS = env.AWSConfig(model.WithInterceptor(func(_ context.Context, call model.Call, next func() error) error {
		return intercept(call, next)
	}))
	return start(t, tables, telemetry.Config{})
}

// killedAfter starts a process that dies after its nth call of an operation, or of
// any operation for "". The context ends with it.
func killedAfter(t *testing.T, env *sandboxtest.Env, n int64, operation string) (process, context.Context) {
	ctx, kill := context.WithCancel(t.Context())
	t.Cleanup(kill)
	var calls atomic.Int64
	killer := model.WithInterceptor(func(_ context.Context, call model.Call, next func() error) error {
		if (operation == "" || call.Operation == operation) && calls.Add(1) == n {
			defer kill()
		}
		return next()
	})
	tables := env.Tables
	tables.AWS = env.AWSConfig(model.WithLifetime(ctx), killer)
	return start(t, tables, telemetry.Config{}), ctx
}

// damage replaces the data of a stored chunk or page with junk.
func (p process) damage(item writer.Item) {
	attrs := writer.Attrs{"v": item.Attrs["v"], "zip": writer.Bytes([]byte("junk"))}
	if ids, isPage := item.Attrs["ids"]; isPage {
		attrs["ids"] = ids
	}
	p.table.Put(p.t.Context(), []writer.Item{{Key: item.Key, Attrs: attrs}})
}
