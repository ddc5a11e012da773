package telemetry_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/shardkey"
	"github.com/hotshard/hotshard/telemetry"
	"github.com/hotshard/hotshard/writer"
)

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

func TestStoragePagesReadBackBeforeAndAfterFolding(t *testing.T) {
	onStorage(t, func(t *testing.T, tables sandboxtest.Tables) {
		p := sharing(t, tables, telemetry.Config{})
		events := slices.Concat(fleet(60, 0), fleet(60, 2*time.Hour), fleet(2, 30*time.Hour), series("loud", 300, time.Second))
		if result := p.write(events...); result.Chunks != 1 || result.Pages != 2 || result.Readings != len(events) {
			t.Errorf("wrote %+v", result)
		}
		check := func() {
			reader := start(t, tables, telemetry.Config{})
			reader.holds("quiet1", of("quiet1", events))
			reader.holds("loud", of("loud", events))
			same(t, reader.query("quiet1", telemetry.Range{From: epoch.Add(1), To: epoch.Add(3 * time.Hour)}), of("quiet1", events)[1:2])
			reader.exports(events)
		}
		check()
		p.fold(telemetry.FoldOptions{All: true})
		if left, traced := p.nodeItems("#p#"), p.traced(); len(left) != 0 || len(traced) != 61 {
			t.Errorf("%d pages are left, and the roster has %d devices", len(left), len(traced))
		}
		check()

		p.write(fleet(60, 31*time.Hour)...)
		if n, err := p.Delete(t.Context(), "quiet1"); n != 3 || err != nil {
			t.Errorf("erased %d items: %v", n, err)
		}
		p.exports(slices.DeleteFunc(append(events, fleet(60, 31*time.Hour)...), func(e event.Event) bool { return e.Device == "quiet1" }))
		if slices.Contains(p.traced(), "quiet1") {
			t.Error("the erased device is still listed")
		}
	})
}

func TestWritersSharePagesOnlyWhileAFolderKeepsUp(t *testing.T) {
	inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
		p, folder := start(t, env.Tables, telemetry.Config{}), start(t, env.Tables, telemetry.Config{})
		var events []event.Event
		write := func(when string, wantPages bool) {
			t.Helper()
			batch := fleet(50, time.Duration(len(events))*time.Second)
			events = append(events, batch...)
			if result := p.write(batch...); (result.Pages > 0) != wantPages || (result.Chunks > 0) == wantPages {
				t.Errorf("%s: %+v", when, result)
			}
		}
		write("with no folder", false)
		if dump := env.Dump(t, env.TelemetryTable); strings.Count(dump, `"v":{"N":"2"}`) != 1 {
			t.Errorf("only the control item may need version 2:\n%s", dump)
		}
		if folded := folder.fold(telemetry.FoldOptions{}); !folded.KeptUp || folded.RosterComplete {
			t.Errorf("while a writer may leave no traces: %+v", folded)
		}
		time.Sleep(time.Minute)
		write("a minute after the first run", true)

		time.Sleep(7 * 24 * time.Hour)
		write("a week after the last run", false)
		p.exports(events)

		// What is old is folded all the way, and the roster is rebuilt.
		if folded := folder.fold(telemetry.FoldOptions{}); folded.Readings != 50 || folded.Chunks != 50 || folded.RosterComplete {
			t.Errorf("the first run after a week: %+v", folded)
		}
		time.Sleep(3 * time.Minute)
		if folded := folder.fold(telemetry.FoldOptions{}); !folded.RosterComplete {
			t.Errorf("once every writer has seen the heartbeat: %+v", folded)
		}
		write("when the folder is back", true)
		p.exports(events)
	})
}

func TestWithPagesOffNothingIsSharedOrMarked(t *testing.T) {
	inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
		off := sharing(t, env.Tables, telemetry.Config{NoSharedPages: true})
		if keys := off.partitions(); len(keys) > 0 {
			t.Errorf("a run left %q", keys)
		}
		on := sharing(t, env.Tables, telemetry.Config{})
		on.write(fleet(5, 0)...)
		if result := off.write(fleet(5, time.Second)...); result.Chunks != 5 {
			t.Errorf("wrote %+v", result)
		}
		if on.fold(telemetry.FoldOptions{}).RosterComplete {
			t.Error("the roster counts as complete")
		}
		time.Sleep(25 * time.Hour)
		if folded := off.fold(telemetry.FoldOptions{}); folded.Readings != 5 || folded.KeptUp {
			t.Errorf("the pages that were left: %+v", folded)
		}
		off.exports(slices.Concat(fleet(5, 0), fleet(5, time.Second)))
	})
}

func TestThePatrolFindsWhatThePlanHasLost(t *testing.T) {
	inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
		p := sharing(t, env.Tables, telemetry.Config{})
		var events []event.Event
		for i, device := range slices.Repeat(devicesUnder("03", 400), 5) {
			at := epoch.Add(time.Duration(i))
			events = append(events, event.Event{Device: device, Time: at, Values: payload(at)})
		}
		p.write(events...)
		p.fold(telemetry.FoldOptions{})
		if pages := p.nodeItems("#p#"); len(pages) == 0 || pages[0].Key.Partition != "03#pages" {
			t.Fatalf("%d pages, not all deep", len(pages))
		}
		p.table.Delete(t.Context(), []writer.Key{{Partition: shardkey.Control, Sort: "plan"}})
		time.Sleep(25 * time.Hour)
		p.fold(telemetry.FoldOptions{})
		p.fold(telemetry.FoldOptions{})
		if pages := p.nodeItems("#p#"); len(pages) != 0 {
			t.Errorf("%d pages are left", len(pages))
		}
		p.exports(events)
	})
}

func TestManySmallWritesLeaveTheRoot(t *testing.T) {
	inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
		p := sharing(t, env.Tables, telemetry.Config{})
		for i := range 400 {
			p.write(fleet(3, time.Duration(i))...)
		}
		inRoot := 0
		for _, item := range p.nodeItems("#p#") {
			if item.Key.Partition == "#pages" {
				inRoot++
			}
		}
		if inRoot == 0 || inRoot > 130 {
			t.Errorf("%d of 400 writes in one instant went to the root", inRoot)
		}
	})
}

func TestAnEventCountsAsStoredOnlyWithItsTrace(t *testing.T) {
	inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
		for _, failing := range []string{"#control", "#pages"} {
			p := start(t, env.Tables, telemetry.Config{})
			if failing == "#pages" {
				p.fold(telemetry.FoldOptions{})
			}
			env.DynamoDB.SetFaults(throttle(func(pk string) bool { return strings.HasSuffix(pk, failing) }))
			result, err := p.Write(t.Context(), series("loud", 300, time.Millisecond))
			if partial, _ := errors.AsType[*telemetry.WriteError](err); partial == nil || len(partial.Failed) != 300 || result.Chunks != 1 {
				t.Errorf("with %s throttled: %+v, %v", failing, result, err)
			}
			env.DynamoDB.SetFaults(dynamo.Faults{})
		}
	})
}

func TestADamagedPageFailsOnlyItsDevicesByName(t *testing.T) {
	inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
		p := sharing(t, env.Tables, telemetry.Config{})
		p.write(reading("a", 0, 1), reading("b", 0, 1), reading("c", 0, 1))
		page := p.nodeItems("#p#")[0]
		page.Attrs = writer.Attrs{"v": page.Attrs["v"], "ids": page.Attrs["ids"], "zip": writer.Bytes([]byte("junk"))}
		p.table.Put(t.Context(), []writer.Item{page})
		healthy := fleet(5, time.Second)
		p.write(healthy...)

		names := func(err error, device string) bool {
			return telemetry.IsDamage(err) && strings.Contains(err.Error(), page.Key.Sort) && strings.Contains(err.Error(), fmt.Sprintf("%q", device))
		}
		check := func() {
			t.Helper()
			_, latest := p.Latest(t.Context(), "b")
			if query := lastError(p.Query(t.Context(), "b", telemetry.Range{})); !names(query, "b") || !names(latest, "b") {
				t.Errorf("got %v and %v", query, latest)
			}
			p.holds("quiet1", healthy[1:2])
			var exported []event.Event
			failed := []string{"a", "b", "c"}
			for e, err := range p.Export(t.Context()) {
				if err == nil {
					exported = append(exported, e)
				} else if len(failed) > 0 && names(err, failed[0]) {
					failed = failed[1:]
				}
			}
			if same(t, exported, healthy); len(failed) > 0 {
				t.Errorf("the export did not name %q", failed)
			}
		}
		check()
		// It has no age, but must not make its neighbours look old.
		if folded := p.fold(telemetry.FoldOptions{}); folded.DamagedItems != 1 || folded.Pages != 0 || !folded.KeptUp {
			t.Errorf("got %+v", folded)
		}
		if folded := p.fold(telemetry.FoldOptions{All: true}); folded.DamagedItems != 1 || folded.Readings == 0 {
			t.Errorf("got %+v", folded)
		}
		check()
		if _, err := p.Delete(t.Context(), "b"); !telemetry.IsDamage(err) {
			t.Errorf("an erasure that cannot be done gave %v", err)
		}
	})
}

func TestErasingARange(t *testing.T) {
	for _, cfg := range []telemetry.Config{{}, {NoSharedPages: true}} {
		inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
			p, events := sharing(t, env.Tables, cfg), series("d", 400, 30*time.Second)
			p.write(events[:390]...)
			p.write(append(fleet(50, 0), events[390:]...)...)
			for _, cut := range [][2]int{{395, 398}, {100, 300}, {380, 392}} {
				if n, err := p.Erase(t.Context(), []string{"d"}, events[cut[0]].Time, events[cut[1]].Time); n == 0 || err != nil {
					t.Fatalf("erased %d items: %v", n, err)
				}
			}
			p.exports(slices.Concat(fleet(50, 0), events[:100], events[300:380], events[392:395], events[398:]))
			if listed := slices.Contains(p.traced(), "d"); listed == cfg.NoSharedPages {
				t.Errorf("listed is %v", listed)
			}
			if n, err := p.Erase(t.Context(), []string{"d", "none"}, events[100].Time, events[300].Time); n != 0 || err != nil {
				t.Errorf("erasing again found %d items: %v", n, err)
			}
		})
	}
}

func TestNoWriteShortensAReadingsLifeButApplyingTheRetentionDoes(t *testing.T) {
	inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
		const day = 24 * time.Hour
		events := slices.Concat(fleet(5, 0), series("loud", 300, time.Second))
		forever, brief := sharing(t, env.Tables, telemetry.Config{}), start(t, env.Tables, telemetry.Config{Retention: day})
		forever.write(events...)
		brief.write(events...)
		brief.write(reading("expiring", 0, 1))
		time.Sleep(3 * day)
		forever.exports(events)
		forever.fold(telemetry.FoldOptions{})
		forever.exports(events)

		apply := func(p process) {
			if n, err := p.ApplyRetention(t.Context()); n == 0 || err != nil {
				t.Fatalf("changed %d items: %v", n, err)
			}
		}
		brief.write(reading("saved", 0, 1))
		apply(forever)
		time.Sleep(3 * day)
		events = append(events, reading("saved", 0, 1))
		forever.exports(events)

		apply(brief)
		time.Sleep(day)
		forever.exports(events)
		time.Sleep(day)
		forever.exports(nil)
		for _, item := range forever.nodeItems("#") {
			if item.Expires.IsZero() || item.Expires.After(time.Now()) {
				t.Errorf("%v outlives its readings", item.Key)
			}
		}
	})
}

func TestRebuildingDropsWhatIsStaleAndFindsWhatIsMissing(t *testing.T) {
	inVirtualTime(t, dynamo.Config{PageItems: 1}, func(t *testing.T, env *sandboxtest.Env) {
		p := sharing(t, env.Tables, telemetry.Config{})
		p.write(reading("gone", 0, 1))
		p.fold(telemetry.FoldOptions{All: true})
		for _, item := range collect(t, p.table.Query(t.Context(), writer.Range{Partition: "gone#0"})) {
			p.table.Delete(t.Context(), []writer.Key{item.Key})
		}
		start(t, env.Tables, telemetry.Config{NoSharedPages: true}).write(fleet(200, 0)...) // more than one run scans
		if folded := p.fold(telemetry.FoldOptions{Rebuild: true}); !folded.RosterComplete {
			t.Errorf("got %+v", folded)
		}
		if traced := p.traced(); len(traced) != 200 || slices.Contains(traced, "gone") {
			t.Errorf("%d devices: %.100q", len(traced), traced)
		}
	})
}

func TestQueriesShareOneReadOfTheTablesOwnItem(t *testing.T) {
	inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
		p := start(t, env.Tables, telemetry.Config{})
		p.query("d", telemetry.Range{})
		env.DynamoDB.SetFaults(dynamo.Faults{ThrottleKey: func(_, pk string, _ bool) bool { return pk == "#shards" }})
		p.query("d", telemetry.Range{})
		env.DynamoDB.SetFaults(dynamo.Faults{})

		// And yet it misses neither a new MinShards nor the first pages.
		events := series("d", 21, time.Minute)
		wide := start(t, env.Tables, telemetry.Config{MinShards: 10})
		for _, e := range events[:20] {
			wide.write(e)
		}
		p.holds("d", events[:20])
		sharing(t, env.Tables, telemetry.Config{}).write(events[20])
		p.holds("d", events)
	})
}

func TestAFoldDoesNotBringAnErasedDeviceBack(t *testing.T) {
	for _, foldFirst := range []bool{true, false} {
		inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
			p, events := sharing(t, env.Tables, telemetry.Config{}), fleet(5, 0)
			p.write(events...)
			time.Sleep(25 * time.Hour)
			// This folder's chunks take so long that an erasure could pass them.
			slow := env.Tables
			slow.AWS = env.AWSConfig(model.WithInterceptor(func(_ context.Context, call model.Call, next func() error) error {
				if call.Operation == "BatchWriteItem" && bytes.Contains(call.Body, []byte("quiet1#0")) {
					time.Sleep(20 * time.Second)
				}
				return next()
			}))
			steps := []func(){
				func() { _, _ = start(t, slow, telemetry.Config{}).Fold(t.Context(), telemetry.FoldOptions{}) },
				func() {
					if _, err := p.Delete(t.Context(), "quiet1"); err != nil {
						t.Error(err)
					}
				},
			}
			if !foldFirst {
				slices.Reverse(steps)
			}
			var both sync.WaitGroup
			for _, step := range steps {
				both.Go(step)
				time.Sleep(time.Second)
			}
			both.Wait()
			p.exports(slices.Delete(events, 1, 2))
		})
	}
}

func TestTwoErasuresDoNotUndoEachOther(t *testing.T) {
	inVirtualTime(t, dynamo.Config{Latency: 10 * time.Millisecond}, func(t *testing.T, env *sandboxtest.Env) {
		p, events := sharing(t, env.Tables, telemetry.Config{}), fleet(5, 0)
		p.write(events...)
		var erasures sync.WaitGroup
		for _, e := range events[:3] {
			erasures.Go(func() {
				if _, err := start(t, env.Tables, telemetry.Config{}).Delete(t.Context(), e.Device); err != nil {
					t.Error(err)
				}
			})
		}
		erasures.Wait()
		p.exports(events[3:])
	})
}

// A run is killed after each of its calls in turn, on the same table.
func TestARunKilledAtAnyCallLosesNothing(t *testing.T) {
	inVirtualTime(t, dynamo.Config{Unlimited: true}, func(t *testing.T, env *sandboxtest.Env) {
		p := sharing(t, env.Tables, telemetry.Config{})
		var events []event.Event
		for fatal, finished := int64(1), false; !finished; fatal++ {
			batch := fleet(3, time.Duration(fatal)*time.Second)
			events = append(events, batch...)
			p.fold(telemetry.FoldOptions{})
			p.write(batch...)
			time.Sleep(25 * time.Hour)

			ctx, kill := context.WithCancel(t.Context())
			var calls atomic.Int64
			doomed := env.Tables
			doomed.AWS = env.AWSConfig(model.WithLifetime(ctx), model.WithInterceptor(func(_ context.Context, _ model.Call, next func() error) error {
				if calls.Add(1) == fatal {
					defer kill()
				}
				return next()
			}))
			_, _ = start(t, doomed, telemetry.Config{}).Fold(ctx, telemetry.FoldOptions{})
			finished = ctx.Err() == nil
			kill()
			p.holds("quiet1", of("quiet1", events))
		}
		if p.exports(events); len(events) < 3*20 {
			t.Errorf("a run made only %d calls", len(events)/3)
		}
	})
}

// Version 1 reads the first of these items in every query, and scans into the second.
func TestTheFirstRunMakesOlderReadersFail(t *testing.T) {
	inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
		start(t, env.Tables, telemetry.Config{MinShards: 3}).write(reading("d", 0, 1))
		sharing(t, env.Tables, telemetry.Config{})
		start(t, env.Tables, telemetry.Config{MinShards: 4, NoSharedPages: true}).write(reading("d", 0, 1))
		for _, want := range []string{
			`{"pk":{"S":"#shards"},"sk":{"S":"device"},"v":{"N":"2"},"width":{"N":"4"}}`,
			`{"pk":{"S":"#0"},"sk":{"S":"s#0000000000000000000#pages"},"v":{"N":"2"}}`,
		} {
			if !strings.Contains(env.Dump(t, env.TelemetryTable), want) {
				t.Errorf("there is no item %s", want)
			}
		}
	})
}

func TestAWriterOnASlowLinkStillWritesAndSharesPages(t *testing.T) {
	inVirtualTime(t, dynamo.Config{Latency: 2 * time.Second}, func(t *testing.T, env *sandboxtest.Env) {
		if result := start(t, env.Tables, telemetry.Config{}).write(fleet(5, 0)...); result.Chunks != 5 {
			t.Errorf("with no folder: %+v", result)
		}
		sharing(t, env.Tables, telemetry.Config{})
		if result := start(t, env.Tables, telemetry.Config{}).write(fleet(5, 0)...); result.Pages != 1 {
			t.Errorf("with a folder: %+v", result)
		}
	})
}

func TestAnErasureThatDiesHidesNoDeviceFromTheFleet(t *testing.T) {
	inVirtualTime(t, dynamo.Config{Unlimited: true}, func(t *testing.T, env *sandboxtest.Env) {
		p := sharing(t, env.Tables, telemetry.Config{})
		for fatal, finished := int64(1), false; !finished; fatal++ {
			device := fmt.Sprint("d", fatal)
			p.write(reading(device, 0, 1), reading(device, time.Hour, 2))
			time.Sleep(25 * time.Hour)
			p.fold(telemetry.FoldOptions{})

			ctx, kill := context.WithCancel(t.Context())
			var writes atomic.Int64
			doomed := env.Tables
			doomed.AWS = env.AWSConfig(model.WithLifetime(ctx), model.WithInterceptor(func(_ context.Context, call model.Call, next func() error) error {
				if call.Operation == "BatchWriteItem" && writes.Add(1) == fatal {
					defer kill()
				}
				return next()
			}))
			_, _ = start(t, doomed, telemetry.Config{}).Erase(ctx, []string{device}, epoch.Add(time.Minute), time.Time{})
			finished = ctx.Err() == nil
			kill()
			if !slices.Contains(p.traced(), device) {
				t.Fatalf("after %d writes of the erasure, the device has no trace", fatal)
			}
			time.Sleep(2 * time.Minute) // its claim runs out
			p.fold(telemetry.FoldOptions{})
		}
	})
}
