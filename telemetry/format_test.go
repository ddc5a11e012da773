package telemetry_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/telemetry"
)

// testdata/v1.jsonl holds items as format version 1 wrote them: short and long
// chunks, plain and deflated, with origins, gaps in columns, a slot, a lifetime,
// and both kinds of width. Tables in use hold the like, so it never changes.
func TestStorageReadsVersion1(t *testing.T) {
	items, err := os.ReadFile("testdata/v1.jsonl")
	readings, readingsErr := os.ReadFile("testdata/v1-readings.jsonl")
	if err := errors.Join(err, readingsErr); err != nil {
		t.Fatal(err)
	}
	tables := sandboxtest.Storage(t)
	tables.Load(t, tables.TelemetryTable, string(items))
	got := lines(collect(t, start(t, tables, telemetry.Config{}).Export(t.Context())))
	if want := strings.Split(strings.TrimSpace(string(readings)), "\n"); !slices.Equal(got, want) {
		t.Errorf("got:\n%s", strings.Join(got, "\n"))
	}
}

func TestADamagedOrNewerItemIsNamedAndNeverAGap(t *testing.T) {
	clean := sandboxtest.New(t, model.Config{})
	start(t, clean.Tables, telemetry.Config{}).write(reading("d", 0, 1), reading("d", time.Second, 2))
	item := clean.Dump(t, clean.TelemetryTable)
	hash := item[strings.Index(item, "000000000#")+10:][:16]
	width := func(attributes string) string {
		return item + `{"pk":{"S":"d#shards"},"sk":{"S":"device"},` + attributes + "}"
	}
	changed := func(old, replacement string) string {
		if !strings.Contains(item, old) {
			t.Fatalf("no %s in %s", old, item)
		}
		return strings.Replace(item, old, replacement, 1)
	}
	for i, c := range []struct{ items, want string }{
		{changed(`"v":{"N":"1"}`, `"v":{"N":"3"}`), "upgrade"},
		{changed(`"v":`, `"w":`), hash},
		{changed(`"data":`, `"dada":`), hash},
		{changed(`"data":{"S"`, `"zip":{"B":"AAAA"},"x":{"S"`), hash},
		{changed(`[1,2]`, `[1,3]`), hash},
		{changed(`"span":{"N":"1000000000"}`, `"span":{"N":"7"}`), hash},
		{changed(`"span":{"N":"1000000000"}`, `"span":{"S":"1"}`), hash},
		{changed(`"span":`, `"slot":{"N":"-1"},"span":`), hash},
		{changed(`"span":`, `"slot":{"N":"1000"},"span":`), hash},
		{changed(`000000000#`, `000000001#`), hash},
		{changed(`000000000#`, `00000000x#`), hash},
		{width(`"v":{"N":"2"},"width":{"N":"2"}`), "d#shards"},
		{width(`"v":{"N":"1"},"width":{"N":"0"}`), "d#shards"},
		{width(`"v":{"N":"1"},"width":{"N":"1000000"}`), "d#shards"},
	} {
		t.Run(fmt.Sprint(i), func(t *testing.T) {
			env := sandboxtest.New(t, model.Config{})
			env.Load(t, env.TelemetryTable, c.items)
			p := start(t, env.Tables, telemetry.Config{})
			_, latest := p.Latest(t.Context(), "d")
			errs := []error{latest, lastError(p.Query(t.Context(), "d", telemetry.Range{}))}
			if c.want != "d#shards" { // an export finds the shards by its scan
				errs = append(errs, lastError(p.Export(t.Context())))
			}
			for _, err := range errs {
				if !telemetry.IsDamage(err) || !strings.Contains(err.Error(), c.want) {
					t.Errorf("got %v, want it to name %s", err, c.want)
				}
			}
		})
	}
}
