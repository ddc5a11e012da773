package function_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/producer"
	"github.com/hotshard/hotshard/sandbox/stack"
)

func restock(sku string, quantity int) string {
	return fmt.Sprintf(`{"op":"restock","id":"po","sku":%q,"quantity":%d}`, sku, quantity)
}

func order(id, sku string, quantity int) string {
	return fmt.Sprintf(`{"op":"order","id":%q,"items":[{"sku":%q,"quantity":%d}]}`, id, sku, quantity)
}

func hold(id, sku string, seconds int) string {
	return fmt.Sprintf(`{"op":"order","id":%q,"items":[{"sku":%q,"quantity":1}],"holdSeconds":%d}`, id, sku, seconds)
}

func ending(op, id string) string { return fmt.Sprintf(`{"op":%q,"id":%q}`, op, id) }

func (r rig) wantOrders(states map[string]ledger.State) {
	r.t.Helper()
	for id, want := range states {
		if got, err := r.client.Order(r.t.Context(), id); got.State != want {
			r.t.Errorf("order %s is %q, want %q: %v", id, got.State, want, err)
		}
	}
}

func (r rig) wantKettles(want int64) {
	r.t.Helper()
	if stock := must(r.client.Stock(r.t.Context(), "kettle")); stock.Available != want {
		r.t.Errorf("%+v, want %d available", stock, want)
	}
}

func TestABatchInAnyOrderSucceedsAtOnce(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.send(stack.LedgerQueue, ending("confirm", "a"), hold("a", "kettle", 60), order("b", "kettle", 2), order("b", "kettle", 2), restock("kettle", 5))
		if failed := r.invoke(stack.LedgerQueue, r.take(stack.LedgerQueue)); failed != nil {
			t.Errorf("failed: %q", failed)
		}
		r.wantOrders(map[string]ledger.State{"a": ledger.Sold, "b": ledger.Sold})
		r.wantKettles(2)
		r.wantLetters(stack.LedgerDlq, nil)
	})
}

func TestOrdersWaitForARestockThatFailed(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.throttle("kettle#")
		r.send(stack.LedgerQueue, restock("kettle", 5), order("a", "kettle", 1))
		r.run()
		time.Sleep(time.Minute)
		r.calm()
		r.drain(stack.LedgerQueue, 5*time.Minute)
		r.wantOrders(map[string]ledger.State{"a": ledger.Sold})
		r.wantLetters(stack.LedgerDlq, nil)
	})
}

func TestWhatCanNeverSucceedIsADeadLetterAndSoldOutIsNot(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.run()
		r.send(stack.LedgerQueue, restock("kettle", 3), order("sold", "kettle", 1), order("out", "kettle", 9))
		r.drain(stack.LedgerQueue, time.Minute)
		bad := map[string]string{
			`{"op":"add","counter":"c","delta":1}`:                      "id",
			`{"op":"restock","id":"x","sku":"kettle","quantity":1.5}`:   "whole number",
			`{"op":"restock","id":"less","sku":"kettle","quantity":-9}`: "insufficient",
			order("zero", "kettle", 0):                                  "quantity",
			order("typo", "ketle", 1):                                   "unknown product",
			order("sold", "kettle", 2):                                  "id reused",
			ending("confirm", "out"):                                    "not held",
		}
		for message := range bad {
			r.send(stack.LedgerQueue, message+"\n"+ending("release", "sold"))
		}
		r.drain(stack.LedgerQueue, time.Minute)
		r.wantLetters(stack.LedgerDlq, bad)
		r.wantOrders(map[string]ledger.State{"sold": ledger.Sold, "out": ledger.SoldOut, "typo": "", "zero": ""})
		r.wantKettles(2)
	})
}

func TestAConfirmWaitsForItsOrderAndCountsFromWhenItWasSent(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.send(stack.LedgerQueue, restock("kettle", 3), hold("slow", "kettle", 10), ending("confirm", "early"))
		deliveries := r.take(stack.LedgerQueue)
		if failed := r.invoke(stack.LedgerQueue, deliveries); !slices.Equal(failed, []string{deliveries[2].ID}) {
			t.Errorf("failed: %q", failed)
		}
		r.send(stack.LedgerQueue, ending("confirm", "slow"), hold("early", "kettle", 600))
		time.Sleep(20 * time.Second)
		r.run()
		r.drain(stack.LedgerQueue, 5*time.Minute)
		r.wantOrders(map[string]ledger.State{"slow": ledger.Sold, "early": ledger.Sold})
	})
}

func TestHoldsOnAnIdleProductReturn(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.run()
		r.send(stack.LedgerQueue, restock("kettle", 2), hold("a", "kettle", 90), hold("b", "kettle", 90))
		time.Sleep(80 * time.Second)
		r.wantKettles(0)
		time.Sleep(2 * time.Minute)
		r.wantKettles(2)
	})
}

func TestTheFairQueueServesInArrivalOrderAlsoAfterAFailure(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.run()
		r.send(stack.LedgerQueue, restock("kettle", 12), restock("mug", 1))
		r.drain(stack.LedgerQueue, time.Minute)
		r.throttle("kettle#")
		want := map[string]ledger.State{}
		for i := range 25 {
			id := fmt.Sprint("o", i)
			if want[id] = ledger.Sold; i >= 12 {
				want[id] = ledger.SoldOut
			}
			r.sendFair("kettle", order(id, "kettle", 1))
		}
		r.sendFair("mug", order("other", "mug", 1))
		time.Sleep(2 * time.Minute)
		r.wantOrders(map[string]ledger.State{"other": ledger.Sold, "o0": "", "o24": ""})
		r.calm()
		r.drain(stack.FairQueue, 5*time.Minute)
		r.wantOrders(want)
	})
}

func TestFairDeduplicationSwallowsNeitherAConfirmNorARedrive(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.run()
		p := must(producer.New(r.AWS, producer.Config{FairQueueURL: r.Stack.Queue(stack.FairQueue).URL()}))
		for _, message := range []string{hold("a", "kettle", 600), ending("confirm", "a")} {
			must(0, p.SendFair(t.Context(), ledger.Parse([]byte(message))[0].Op))
		}
		must(0, p.Close(t.Context()))
		time.Sleep(10 * time.Second) // the order is a dead letter: nobody has stocked kettles

		r.sendFair("kettle", restock("kettle", 1))
		if n := r.redrive(stack.LedgerDlq); n != 1 {
			t.Errorf("redrove %d", n)
		}
		r.drain(stack.FairQueue, time.Minute)
		r.wantOrders(map[string]ledger.State{"a": ledger.Sold})
	})
}

func TestAStuckOperationFailsOnlyItselfWithinSeconds(t *testing.T) {
	for _, stuck := range []string{order("k", "kettle", 1), `{"op":"restock","id":"more","sku":"kettle","quantity":1}`} {
		withStack(t, nil, func(t *testing.T, r rig) {
			r.send(stack.LedgerQueue, restock("kettle", 100), restock("mug", 5), hold("paid", "mug", 120))
			r.invoke(stack.LedgerQueue, r.take(stack.LedgerQueue))
			r.throttle("kettle#")
			r.send(stack.LedgerQueue, stuck, order("m", "mug", 1), `{"op":"add","id":"1","counter":"c","delta":1}`, ending("confirm", "paid"))
			deliveries := r.take(stack.LedgerQueue)
			if failed := r.invoke(stack.LedgerQueue, deliveries); !slices.Equal(failed, []string{deliveries[0].ID}) || time.Since(began) > 10*time.Second {
				t.Errorf("%s: %d of 4 failed after %v", stuck, len(failed), time.Since(began))
			}
		})
	}
}

func TestTheSweepLetsAConfirmSentInTimePassItsQueue(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.send(stack.LedgerQueue, restock("kettle", 1), hold("paid", "kettle", 55))
		r.invoke(stack.LedgerQueue, r.take(stack.LedgerQueue))
		r.send(stack.LedgerQueue, ending("confirm", "paid"))
		delayed := r.take(stack.LedgerQueue)
		r.run()
		time.Sleep(75 * time.Second) // past the deadline, and a sweep
		r.invoke(stack.LedgerQueue, delayed)
		r.wantOrders(map[string]ledger.State{"paid": ledger.Sold})
	})
}

func TestAConfirmWithNoOrderDoesNotStopAProductsLine(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.run()
		r.sendFair("kettle", restock("kettle", 100), ending("confirm", "nobody"))
		for i := range 12 {
			r.sendFair("kettle", order(fmt.Sprint("o", i), "kettle", 1))
		}
		r.drain(stack.FairQueue, time.Minute)
		r.wantKettles(88)
		r.wantLetters(stack.LedgerDlq, map[string]string{ending("confirm", "nobody"): "not found"})
	})
}
