package inventory_test

// The tests in this file make one call at a time, and also run against the
// endpoint in HOTSHARD_TEST_ENDPOINT.

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/hotshard/hotshard/counter"
	"github.com/hotshard/hotshard/internal/commit/committest"
	"github.com/hotshard/hotshard/inventory"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/writer"
)

func TestStorageRestockSpreadsEvenly(t *testing.T) {
	s := open(t, sandboxtest.Storage(t))
	for i, step := range []struct {
		sku      string
		quantity int64
		buckets  int
		want     []int64
	}{
		{"small", 9, 0, []int64{9}},
		{"large", 1600, 0, slices.Repeat([]int64{100}, 16)},
		{"wide", 1, 32, append([]int64{1}, make([]int64, 31)...)},
		{"ordinary", 199, 0, []int64{199}},
		{"empty", 0, 0, []int64{0}},
		{"empty", 0, 2, []int64{0, 0}},
		{"kettle", 41, 4, []int64{11, 10, 10, 10}},
		{"kettle", 1, 0, []int64{11, 11, 10, 10}},
		{"kettle", 4, 2, []int64{12, 12, 11, 11}},
		{"kettle", 6, 5, []int64{13, 13, 12, 12, 2}},
	} {
		for range 2 {
			s.restock(fmt.Sprint(i), step.sku, step.quantity, step.buckets)
		}
		if got, err := s.Stock(t.Context(), step.sku); err != nil || !slices.Equal(got.Buckets, step.want) || got.Added != got.Available {
			t.Errorf("step %d: got %+v, %v; want %v", i, got, err, step.want)
		}
	}
}

func TestStorageOrderDrawsOnTheFewestBuckets(t *testing.T) {
	s := open(t, sandboxtest.Storage(t))
	s.restock("po", "kettle", 40, 4)
	s.place(kettles("a", 8), ledger.Sold)
	s.place(kettles("b", 19), ledger.Sold)
	if got := slices.Sorted(slices.Values(s.has("kettle", 13).Buckets)); !slices.Equal(got, []int64{0, 1, 2, 10}) {
		t.Errorf("buckets are %v", got)
	}

	s.restock("po", "cup", 3, 3)
	s.place(order("four", item("cup", 4)), ledger.SoldOut)
	s.place(order("three", item("cup", 3)), ledger.Sold)
	s.has("cup", 0)
}

func TestStorageCartIsAllOrNothing(t *testing.T) {
	s := open(t, sandboxtest.Storage(t))
	s.restock("po", "kettle", 5, 0)
	s.restock("po", "cup", 2, 0)

	short := order("short", item("kettle", 1), item("cup", 2), item("cup", 1))
	want := ledger.Order{ID: "short", State: ledger.SoldOut, Items: []ledger.Item{item("kettle", 1), item("cup", 3)}, Short: "cup", Revision: 1}
	if diff := cmp.Diff(want, s.place(short, ledger.SoldOut), cmpopts.IgnoreFields(want, "PlacedAt")); diff != "" {
		t.Error(diff)
	}
	s.has("kettle", 5)
	s.place(order("fits", item("cup", 1), item("kettle", 1), item("cup", 1)), ledger.Sold)
	s.place(order("fits", item("kettle", 1), item("cup", 2)), ledger.Sold)
	s.has("kettle", 4)
	s.has("cup", 0)
}

func TestStorageCartAtTheLimitOfATransaction(t *testing.T) {
	s := open(t, sandboxtest.Storage(t))
	for _, sku := range []string{"a", "b", "c", "d"} {
		s.restock("po", sku, 32, 32)
	}
	cart := func(last int64) ledger.Op {
		return order("o", item("a", 32), item("b", 32), item("c", 32), item("d", last))
	}
	s.fails(cart(4), ledger.ErrTooManyActions)
	s.place(forAMinute(cart(3)), ledger.Held)
	s.release("o")
	s.place(forAMinute(cart(3)), ledger.Released)
	s.has("a", 32)
}

func TestStorageOrdinaryCartSells(t *testing.T) {
	s := open(t, sandboxtest.Storage(t))
	var cart []ledger.Item
	for n := range 20 {
		s.restock("po", fmt.Sprint(n), 100, 0)
		cart = append(cart, item(fmt.Sprint(n), 48))
	}
	s.place(order("o", cart...), ledger.Sold)
	s.takeBack("r", "o", nil)
	s.has("7", 100)
}

func TestStorageOneIDHasOneOutcome(t *testing.T) {
	tables := sandboxtest.Storage(t)
	s := open(t, tables)
	s.restock("po-1", "kettle", 1, 0)
	s.place(kettles("won", 1), ledger.Sold)
	s.place(kettles("lost", 1), ledger.SoldOut)
	for _, s := range []shop{s, open(t, tables)} {
		s.place(kettles("won", 1), ledger.Sold)
		s.fails(kettles("won", 2), ledger.ErrIDReused)
	}

	s.restock("po-2", "kettle", 5, 0)
	for _, s := range []shop{s, open(t, tables)} {
		s.place(kettles("won", 1), ledger.Sold)
		s.place(kettles("lost", 1), ledger.SoldOut)
		s.fails(kettles("lost", 2), ledger.ErrIDReused)
		s.fails(forAMinute(kettles("won", 1)), ledger.ErrIDReused)
		s.fails(order("won", item("unicorn", 1)), ledger.ErrIDReused)
		if err := s.Restock(t.Context(), ledger.Op{ID: "po-2", SKU: "kettle", Quantity: 6}); !errors.Is(err, ledger.ErrIDReused) {
			t.Errorf("another restock with one id: %v", err)
		}
	}
	s.has("kettle", 5)
}

func TestStorageUnknownProductLeavesNothing(t *testing.T) {
	tables := sandboxtest.Storage(t)
	s := open(t, tables)
	s.fails(kettles("o", 1), ledger.ErrUnknownProduct)
	s.fails(kettles("o", 0), ledger.ErrInvalid)
	if err := s.Restock(t.Context(), ledger.Op{ID: "fix", SKU: "kettle", Quantity: -1}); !errors.Is(err, ledger.ErrUnknownProduct) {
		t.Errorf("correction: %v", err)
	}
	if _, err := s.Stock(t.Context(), "kettle"); !errors.Is(err, ledger.ErrUnknownProduct) {
		t.Errorf("stock: %v", err)
	}
	if _, err := s.Confirm(t.Context(), ledger.Op{ID: "o"}); !errors.Is(err, ledger.ErrNotFound) {
		t.Errorf("confirm: %v", err)
	}
	if items := tables.Dump(t, tables.LedgerTable); items != "" {
		t.Errorf("the table holds %s", items)
	}

	open(t, tables).restock("po", "kettle", 1, 0)
	s.fails(order("o", item("kettle", 2), item("unicorn", 1)), ledger.ErrUnknownProduct)
	s.place(kettles("o", 1), ledger.Sold)
}

func TestStorageCorrection(t *testing.T) {
	s := open(t, sandboxtest.Storage(t))
	s.restock("po-1", "kettle", 40, 4)
	s.place(forAMinute(kettles("o", 5)), ledger.Held)
	tooMany := ledger.Op{ID: "too-many", SKU: "kettle", Quantity: -36}
	if err := s.Restock(t.Context(), tooMany); !errors.Is(err, ledger.ErrInsufficientStock) {
		t.Errorf("a correction that takes held units: %v", err)
	}
	s.restock("fix", "kettle", -33, 0)
	s.restock("fix", "kettle", -33, 0)
	if got := s.has("kettle", 2); got.Added != 7 {
		t.Errorf("added %d, want 7", got.Added)
	}
	s.restock("po-2", "kettle", 100, 0)
	if err := s.Restock(t.Context(), tooMany); !errors.Is(err, ledger.ErrInsufficientStock) {
		t.Errorf("its repeat after a restock: %v", err)
	}
}

func TestStorageRestockOverflow(t *testing.T) {
	tables := sandboxtest.Storage(t)
	tables.Load(t, tables.LedgerTable, fmt.Sprintf(`{"pk":{"S":"kettle#shards"},"sk":{"S":"stock"},"v":{"N":"1"},"width":{"N":"1"}}
{"pk":{"S":"kettle#0"},"sk":{"S":"stock"},"v":{"N":"1"},"available":{"N":"0"},"added":{"N":"%d"},"gained":{"N":"99999999999999999999"}}`, inventory.MaxStock-2))
	s := open(t, tables)
	s.restock("fits", "kettle", 2, 0)
	s.restock("fits", "kettle", 2, 0)
	if err := s.Restock(t.Context(), ledger.Op{ID: "over", SKU: "kettle", Quantity: 1}); !errors.Is(err, ledger.ErrOverflow) {
		t.Errorf("got %v", err)
	}
	s.place(kettles("o", 3), ledger.SoldOut)
	s.has("kettle", 2)
}

func TestStorageEndingsOfAnOrder(t *testing.T) {
	s := open(t, sandboxtest.Storage(t))
	confirm := func(id string) (ledger.Order, error) { return s.Confirm(t.Context(), ledger.Op{ID: id}) }
	release := func(id string) (ledger.Order, error) { return s.Release(t.Context(), ledger.Op{ID: id}) }
	type call = func(string) (ledger.Order, error)
	for name, c := range map[string]struct {
		quantity int64
		calls    []call
		state    ledger.State
		err      error
	}{
		"confirm":                 {3, []call{confirm, confirm}, ledger.Sold, nil},
		"release":                 {3, []call{release, release}, ledger.Released, nil},
		"release after confirm":   {3, []call{confirm, release}, ledger.Sold, ledger.ErrAlreadySold},
		"confirm after release":   {3, []call{release, confirm}, ledger.Released, ledger.ErrNotHeld},
		"confirm after a refusal": {5, []call{confirm}, ledger.SoldOut, ledger.ErrNotHeld},
		"release after a refusal": {5, []call{release}, ledger.SoldOut, nil},
	} {
		s.restock("po", name, 4, 2)
		hold := forAMinute(order(name, item(name, c.quantity)))
		got, err := s.Place(t.Context(), hold)
		for _, call := range c.calls {
			got, err = call(name)
		}
		if got.State != c.state || !errors.Is(err, c.err) {
			t.Errorf("%s: got %q, %v; want %s, %v", name, got.State, err, c.state, c.err)
		}
		if read, err := s.Order(t.Context(), name); err != nil || !cmp.Equal(read, got) || !cmp.Equal(s.place(hold, c.state), got) {
			t.Errorf("%s: read back as %+v, %v; want %+v", name, read, err, got)
		}
		if c.state == ledger.Sold {
			s.has(name, 1)
		} else if got := s.has(name, 4).Buckets; !slices.Equal(got, []int64{2, 2}) {
			t.Errorf("%s: the units came back as %v", name, got)
		}
	}
}

func TestStorageReleaseBeforeItsOrder(t *testing.T) {
	s := open(t, sandboxtest.Storage(t))
	s.restock("po", "kettle", 1, 0)
	s.release("o")
	s.place(kettles("o", 1), ledger.Released)
	s.place(forAMinute(kettles("o", 9)), ledger.Released)
	s.place(order("o", item("unicorn", 1)), ledger.Released)
	s.has("kettle", 1)
}

func TestStoragePlaceInOrder(t *testing.T) {
	s := open(t, sandboxtest.Storage(t))
	s.restock("po", "kettle", 5, 2)
	var got []string
	for _, result := range s.PlaceInOrder(t.Context(), []ledger.Op{
		kettles("a", 2), kettles("a", 2), kettles("a", 1), kettles("", 1), order("b", item("unicorn", 1)),
		kettles("c", 4), kettles("d", 2), kettles("e", 2), kettles("f", 1), kettles("g", 1),
	}) {
		if result.Err != nil {
			got = append(got, strings.Fields(result.Err.Error())[0])
		} else {
			got = append(got, string(result.Order.State))
		}
	}
	if want := strings.Fields("sold sold id invalid unknown sold_out sold sold_out sold sold_out"); !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	s.has("kettle", 0)
}

// Every name serves at once as a counter, a product and the id of each kind of
// operation, under two prefixes.
func TestStorageKeysStayApart(t *testing.T) {
	tables := sandboxtest.Storage(t)
	names := []string{"a", "a#0", "a#shards", "a#order", "a#restock", "stock", "counter", "order", `%2F/ 茶"#v :v`}
	schemas := []writer.Schema{{Prefix: "x/"}, {Prefix: "y/"}}
	counters := func(schema writer.Schema) *counter.Store {
		return committest.Must(counter.New(committest.Writer(tables.AWS), tables.LedgerTable, counter.Config{Schema: schema}))
	}
	for _, schema := range schemas {
		s, c := openWith(t, tables, inventory.Config{Schema: schema}), counters(schema)
		for i, name := range names {
			for _, id := range []string{name, "same"} {
				s.restock(id, name, int64(i+1), 0)
				if err := c.Add(t.Context(), ledger.Op{ID: id, Counter: name, Delta: int64(i + 1)}); err != nil {
					t.Error(err)
				}
			}
			s.place(order(name, item(name, 1)), ledger.Sold)
		}
	}
	for _, schema := range schemas {
		s, c := openWith(t, tables, inventory.Config{Schema: schema}), counters(schema)
		for i, name := range names {
			s.has(name, int64(2*i+1))
			if got, err := c.Get(t.Context(), name); err != nil || got != int64(2*i+2) {
				t.Errorf("counter %q is %d, %v", name, got, err)
			}
		}
	}
}
