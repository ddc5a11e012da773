package telemetry_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/telemetry"
)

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
		if folded := folder.fold(telemetry.FoldOptions{}); folded.Readings != 50 || folded.Chunks != 50 ||
			folded.RosterComplete {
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
			if partial, _ := errors.AsType[*telemetry.WriteError](err); partial == nil ||
				len(partial.Failed) != 300 || result.Chunks != 1 {
				t.Errorf("with %s throttled: %+v, %v", failing, result, err)
			}
			env.DynamoDB.SetFaults(dynamo.Faults{})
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
