package telemetry_test

import (
	"strings"
	"testing"
	"time"

	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/telemetry"
)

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
