package inventory_test

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hotshard/hotshard/internal/commit/committest"
	"github.com/hotshard/hotshard/inventory"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
)

func TestStorageReturnIsCappedAtWhatWasSold(t *testing.T) {
	s := open(t, sandboxtest.Storage(t))
	s.restock("po", "kettle", 4, 2)
	s.restock("po", "cup", 1, 0)
	s.takeBack("r-1", "o", ledger.ErrNotFound)
	s.place(forAMinute(order("o", item("kettle", 3), item("cup", 1))), ledger.Held)
	s.takeBack("r-1", "o", ledger.ErrUndecided)
	s.confirm("o", ledger.Sold)
	for range 2 {
		got := s.takeBack("r-1", "o", nil, item("kettle", 1), item("kettle", 1))
		if !slices.Equal(got.Returned, []ledger.Item{item("kettle", 2)}) || got.Revision != 3 || got.State != ledger.Sold {
			t.Errorf("got %+v", got)
		}
	}
	s.takeBack("r-1", "o", ledger.ErrIDReused, item("cup", 1))
	s.takeBack("other product", "o", ledger.ErrNotSold, item("unicorn", 1))
	_, err := s.Return(t.Context(), ledger.Op{ID: "too many", Order: "o", Items: []ledger.Item{item("cup", 1), item("kettle", 2)}})
	if ledger.Classify(err) != ledger.No || !strings.Contains(err.Error(), `has 1 of "kettle" left to return, not 2`) {
		t.Errorf("got %v", err)
	}
	s.has("cup", 0)
	s.takeBack("the rest", "o", nil)
	s.takeBack("the rest", "o", nil)
	s.takeBack("once more", "o", ledger.ErrNotSold)
	if got := s.has("kettle", 4); got.Added != 4 {
		t.Errorf("got %+v", got)
	}

	// The ids belong to their order, and returned units can be corrected away.
	s.place(kettles("p", 4), ledger.Sold)
	s.takeBack("r-1", "p", nil)
	s.restock("fix", "kettle", -4, 0)
	s.balances()
}

func TestStorageReturnCannotOverflow(t *testing.T) {
	tables := sandboxtest.Storage(t)
	tables.Load(t, tables.LedgerTable, fmt.Sprintf(`{"pk":{"S":"kettle#shards"},"sk":{"S":"stock"},"v":{"N":"1"},"width":{"N":"1"}}
{"pk":{"S":"kettle#0"},"sk":{"S":"stock"},"v":{"N":"1"},"available":{"N":"2"},"added":{"N":"%d"},"gained":{"N":"2"}}`, inventory.MaxStock-1))
	s := open(t, tables)
	s.place(kettles("o", 2), ledger.Sold)
	s.takeBack("fits", "o", nil, item("kettle", 1))
	s.takeBack("over", "o", ledger.ErrOverflow)
	s.has("kettle", 1)
}

func TestReturnsAtOnceTakeBackEachUnitOnce(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		shops := []shop{open(t, env.Tables), open(t, env.Tables)}
		shops[0].restock("po", "kettle", 5, 2)
		shops[0].place(kettles("o", 5), ledger.Sold)
		var taken atomic.Int64
		committest.Crowd(12, 12, func(_, n int) {
			op := ledger.Op{ID: fmt.Sprint(n), Order: "o", Items: []ledger.Item{item("kettle", 1)}}
			if _, err := shops[n%2].Return(t.Context(), op); err == nil {
				taken.Add(1)
			} else if ledger.Classify(err) != ledger.No {
				t.Error(err)
			}
		})
		if shops[0].has("kettle", 5); taken.Load() != 5 {
			t.Errorf("%d returns were taken", taken.Load())
		}
	})
}

func TestAnExtensionCountsOnceAndNeverShortens(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		s := open(t, env.Tables)
		s.restock("po", "kettle", 1, 0)
		s.extend("x-1", "o", 600, ledger.ErrNotFound)
		s.place(forAMinute(kettles("o", 1)), ledger.Held)
		time.Sleep(2 * time.Minute)
		deadline := s.extend("x-1", "o", 600, nil).Expires
		if left := time.Until(deadline); left < 599*time.Second || left > 600*time.Second {
			t.Errorf("%v are left", left)
		}
		time.Sleep(time.Minute)
		for _, got := range []ledger.Order{s.extend("x-1", "o", 600, nil), s.extend("shorter", "o", 5, nil)} {
			if !got.Expires.Equal(deadline) || got.State != ledger.Held {
				t.Errorf("got %+v, want it held until %v", got, deadline)
			}
		}
		s.extend("x-1", "o", 601, ledger.ErrIDReused)
		s.confirm("o", ledger.Sold)
		s.extend("x-1", "o", 600, nil)
		s.extend("x-2", "o", 600, ledger.ErrNotHeld)
	})
}
