package inventory_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hotshard/hotshard/internal/commit/committest"
	"github.com/hotshard/hotshard/inventory"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
)

func TestAPageOfProductsIsOneCall(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		var page []string
		for n := range 50 {
			page = append(page, fmt.Sprint("sku-", n))
			open(t, env.Tables).restock("po", page[n], int64(n*4), 0)
		}
		for consistency, want := range map[inventory.Consistency]float64{inventory.Consistent: 100, inventory.Eventual: 50} {
			before := env.DynamoDB.Usage(env.LedgerTable)
			stocks, err := open(t, env.Tables).Stocks(t.Context(), page, consistency)
			after := env.DynamoDB.Usage(env.LedgerTable)
			calls, units := after.Calls["BatchGetItem"]-before.Calls["BatchGetItem"], after.ReadUnits-before.ReadUnits
			if err != nil || len(stocks) != 50 || stocks[49].Available != 196 || calls != 1 || units != want {
				t.Errorf("%d products in %d calls and %v read units: %v", len(stocks), calls, units, err)
			}
		}
	})
}

func TestARejectedOrderReadsAsSuchUntilItIsPlaced(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		s := open(t, env.Tables)
		s.restock("po", "kettle", 2, 0)
		s.place(kettles("reused", 1), ledger.Sold)
		start := time.Now()
		if _, err := s.Await(t.Context(), "mended", 3*time.Second); !errors.Is(err, ledger.ErrNotFound) || time.Since(start) < 3*time.Second {
			t.Errorf("%v after %v", err, time.Since(start))
		}
		time.AfterFunc(time.Second, func() {
			for _, id := range []string{"reused", "mended", "left"} {
				committest.Must(0, s.Reject(t.Context(), id, "a typo"))
			}
		})
		if got, err := s.Await(t.Context(), "left", time.Minute); got.State != ledger.Rejected || got.Reason != "a typo" || time.Since(start) > 5*time.Second {
			t.Errorf("%+v, %v after %v", got, err, time.Since(start))
		}
		s.place(kettles("mended", 1), ledger.Sold)

		listed := func() string {
			var lines []string
			for order, err := range s.Orders(t.Context()) {
				lines = append(lines, fmt.Sprint(order.ID, " ", order.State, " ", err))
			}
			slices.Sort(lines)
			return strings.Join(lines, "; ")
		}
		if got := listed(); got != "left rejected <nil>; mended sold <nil>; reused sold <nil>" {
			t.Errorf("listed %s", got)
		}
		time.Sleep(15 * 24 * time.Hour)
		if got := listed(); got != "mended sold <nil>; reused sold <nil>" {
			t.Errorf("listed %s", got)
		}
	})
}

func TestAnAuditTellsAFaultFromAChange(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		s := open(t, env.Tables)
		for _, sku := range []string{"busy", "calm", "robbed"} {
			s.restock("po", sku, 10, 0)
			s.place(order("sold "+sku, item(sku, 3)), ledger.Sold)
			s.place(forAMinute(order("held "+sku, item(sku, 2))), ledger.Held)
			s.takeBack("r", "sold "+sku, nil, item(sku, 1))
		}
		env.Load(t, env.LedgerTable, `{"pk":{"S":"forged#order"},"sk":{"S":"order"},"v":{"N":"1"},"fp":{"S":"x"},"state":{"S":"sold"},`+
			`"items":{"S":"[{\"sku\":\"robbed\",\"quantity\":1},{\"sku\":\"gone\",\"quantity\":1}]"}}`)
		scans := 0
		auditor := openBehind(t, env, func(_ context.Context, call model.Call, next func() error) error {
			if call.Operation == "Scan" {
				scans++
				s.place(forAMinute(order(fmt.Sprint(scans), item("busy", 1))), ledger.Held)
				s.release(fmt.Sprint(scans)) // which leaves as many as before
			}
			return next()
		})
		want := []inventory.Balance{
			{SKU: "busy", Added: 10, Available: 6, Held: 2, Sold: 2},
			{SKU: "calm", Added: 10, Available: 6, Held: 2, Sold: 2, Balanced: new(true)},
			{SKU: "gone", Sold: 1, Balanced: new(false)},
			{SKU: "robbed", Added: 10, Available: 6, Held: 2, Sold: 3, Balanced: new(false)},
		}
		if diff := cmp.Diff(want, committest.Must(auditor.Audit(t.Context()))); diff != "" {
			t.Error(diff)
		}
		if diff := cmp.Diff(want[1:2], committest.Must(auditor.Audit(t.Context(), "calm"))); diff != "" {
			t.Error(diff)
		}
		if _, err := auditor.Audit(t.Context(), "unicorn"); !errors.Is(err, ledger.ErrUnknownProduct) {
			t.Errorf("got %v", err)
		}
	})
}
