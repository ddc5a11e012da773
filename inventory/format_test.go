package inventory_test

import (
	"errors"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hotshard/hotshard/internal/commit/committest"
	"github.com/hotshard/hotshard/inventory"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/writer"
)

// version1 holds one item of each kind, as format version 1 wrote them. Tables
// in use hold the like, so the file never changes.
func version1() string { return string(committest.Must(os.ReadFile("testdata/v1.jsonl"))) }

func TestWritesVersion1(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tables := sandboxtest.New(t, model.Config{}).Tables
		s := open(t, tables)
		s.restock("po-1", "kettle", 9, 2)
		s.restock("po-1", "cup", 10, 0)
		s.restock("fix-1", "cup", -1, 0)
		_ = s.Restock(t.Context(), ledger.Op{ID: "fix-2", SKU: "cup", Quantity: -99})
		s.place(order("sold", item("cup", 1)), ledger.Sold)
		s.place(order("sold_out", item("cup", 99)), ledger.SoldOut)
		s.place(forAMinute(order("released", item("cup", 1))), ledger.Held)
		s.release("released")
		s.release("early")
		s.place(forAMinute(order("expired", item("cup", 1))), ledger.Held)
		time.Sleep(time.Minute)
		s.sweeps(inventory.Swept{Expired: 1})
		s.place(forAMinute(order("held", item("kettle", 7), item("cup", 2))), ledger.Held)
		if diff := cmp.Diff(version1(), tables.Dump(t, tables.LedgerTable)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestStorageReadsVersion1(t *testing.T) {
	tables := sandboxtest.Storage(t)
	tables.Load(t, tables.LedgerTable, version1())
	s := open(t, tables)
	s.restock("po-1", "kettle", 9, 2)
	if err := s.Restock(t.Context(), ledger.Op{ID: "fix-2", SKU: "cup", Quantity: -99}); !errors.Is(err, ledger.ErrInsufficientStock) {
		t.Errorf("a refused correction: %v", err)
	}
	s.place(order("sold", item("cup", 1)), ledger.Sold)
	s.place(order("sold_out", item("cup", 99)), ledger.SoldOut)
	s.place(forAMinute(order("released", item("cup", 1))), ledger.Released)
	s.place(forAMinute(order("expired", item("cup", 1))), ledger.Expired)
	s.place(order("early", item("cup", 1)), ledger.Released)
	held := s.place(forAMinute(order("held", item("kettle", 7), item("cup", 2))), ledger.Held)
	if want := time.Date(2000, 1, 1, 0, 2, 0, 0, time.UTC); !held.Expires.Equal(want) {
		t.Errorf("the hold expires at %v, want %v", held.Expires, want)
	}
	s.has("kettle", 2)

	s.sweeps(inventory.Swept{Expired: 1})
	s.has("cup", 8)
	if diff := cmp.Diff(inventory.Stock{SKU: "kettle", Added: 9, Available: 9, Buckets: []int64{5, 4}}, s.has("kettle", 9)); diff != "" {
		t.Error(diff)
	}
}

func TestStorageDamagedItemIsNamed(t *testing.T) {
	for _, c := range []struct{ key, good, bad string }{
		{"kettle#1", `"v":{"N":"1"}`, `"v":{"N":"2"}`},
		{"kettle#1", `"available":{"N":"2"}`, `"available":{"S":"2"}`},
		{"kettle#1", `"available":{"N":"2"}`, `"available":{"N":"-1"}`},
		{"kettle#1", `"gained":{"N":"4"}`, `"gained":{"N":"4.5"}`},
		{"kettle#shards", `"width":{"N":"2"}`, `"width":{"N":"33"}`},
		{"held#order", `"v":{"N":"1"}`, `"v":{"N":"2"}`},
		{"held#order", `"state":{"S":"held"}`, `"state":{"S":"lent"}`},
		{"held#order", `\"1\":2`, `\"32\":2`},
		{"held#order", `\"1\":2`, `\"1\":3`},
		{"held#order", `\"cup\"`, `\"kettle\"`},
		{"held#order", `"items":{"S":"[`, `"items":{"S":"`},
	} {
		tables := sandboxtest.Storage(t)
		var items strings.Builder
		for line := range strings.Lines(version1()) {
			if strings.Contains(line, `"`+c.key+`"`) {
				line = strings.Replace(line, c.good, c.bad, 1)
			}
			items.WriteString(line)
		}
		tables.Load(t, tables.LedgerTable, items.String())
		swept, err := open(t, tables).Sweep(t.Context())
		if !errors.Is(err, writer.ErrUnreadable) || !strings.Contains(err.Error(), c.key) || swept != (inventory.Swept{Overdue: 1}) {
			t.Errorf("%s with %s: swept %+v, %v", c.key, c.bad, swept, err)
		}
	}
}

func TestStorageBucketThatTurnsNewerIsLeftAlone(t *testing.T) {
	tables := sandboxtest.Storage(t)
	s := open(t, tables)
	s.restock("po", "kettle", 5, 0)
	s.place(kettles("a", 1), ledger.Sold)
	tables.Load(t, tables.LedgerTable, `{"pk":{"S":"kettle#0"},"sk":{"S":"stock"},"v":{"N":"2"},"available":{"N":"4"},"added":{"N":"5"},"gained":{"N":"5"}}`)
	s.fails(kettles("b", 1), writer.ErrUnreadable)
}
