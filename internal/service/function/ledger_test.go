package function_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/producer"
	"github.com/hotshard/hotshard/sandbox/model"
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
		if got, err := r.client.AwaitOrder(r.t.Context(), id, 0); got.State != want {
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
			`{"op":"add","counter":"c","delta":1}`:                                            "id",
			`{"op":"restock","id":"x","sku":"kettle","quantity":1.5}`:                         "whole number",
			`{"op":"restock","id":"less","sku":"kettle","quantity":-9}`:                       "insufficient",
			order("zero", "kettle", 0):                                                        "quantity",
			order("typo", "ketle", 1):                                                         "unknown product",
			order("sold", "kettle", 2):                                                        "id reused",
			ending("confirm", "out"):                                                          "not held",
			ending("release", "sold"):                                                         `send a "return"`,
			`{"op":"extend","id":"x","order":"sold","holdSeconds":9}`:                         "no hold to extend",
			`{"op":"return","id":"r","order":"sold","items":[{"sku":"kettle","quantity":2}]}`: "left to return, not 2",
		}
		for message := range bad {
			r.send(stack.LedgerQueue, message+"\n"+ending("release", "out"))
		}
		r.drain(stack.LedgerQueue, time.Minute)
		r.wantLetters(stack.LedgerDlq, bad)
		r.wantOrders(map[string]ledger.State{"sold": ledger.Sold, "out": ledger.SoldOut, "typo": ledger.Rejected, "zero": ledger.Rejected})
		r.wantKettles(2)
	})
}

func TestAConfirmWaitsForItsOrder(t *testing.T) {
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
		time.Sleep(3 * time.Minute)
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

		r.sendFair(producer.DefaultLine, restock("kettle", 1))
		if n := r.redrive(stack.LedgerDlq); n != 1 {
			t.Errorf("redrove %d", n)
		}
		r.drain(stack.FairQueue, time.Minute)
		r.drain(stack.LedgerQueue, time.Minute) // where the confirm has been waiting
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

func TestConfirmsWithNoOrderWaitElsewhereAndTheLineMovesOn(t *testing.T) {
	withModel(t, model.Published(), nil, func(t *testing.T, r rig) {
		r.sendFair("orders", restock("kettle", 1001))
		for i := range 1000 {
			r.sendFair("orders", order(fmt.Sprint(i), "kettle", 1))
			if i%50 == 0 {
				r.sendFair("orders", ending("confirm", fmt.Sprint("late ", i)))
			}
		}
		r.run()
		r.drain(stack.FairQueue, 15*time.Second)
		t.Logf("1,000 orders in %v", time.Since(began))
		r.wantKettles(1)
		r.sendFair("orders", hold("late 0", "kettle", 1))
		time.Sleep(5 * time.Minute)
		r.wantOrders(map[string]ledger.State{"late 0": ledger.Sold})
		r.wantLetters(stack.LedgerDlq, nil)
	})
}

func TestWhatGivesUnitsBackRunsFirst(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.send(stack.LedgerQueue, restock("kettle", 20))
		var bodies []string
		want := map[string]ledger.State{}
		for n := range 20 {
			first, next := fmt.Sprint("first ", n), fmt.Sprint("next ", n)
			placed, giveBack := hold(first, "kettle", 600), ending("release", first)
			if n%2 == 0 {
				placed, giveBack = order(first, "kettle", 1), fmt.Sprintf(`{"op":"return","id":"r","order":%q}`, first)
			}
			r.send(stack.LedgerQueue, placed)
			bodies = append(bodies, giveBack+"\n"+order(next, "kettle", 1))
			want[next] = ledger.Sold
		}
		r.invoke(stack.LedgerQueue, r.take(stack.LedgerQueue))
		r.send(stack.LedgerQueue, bodies...)
		time.Sleep(time.Minute)
		start := time.Now()
		if failed := r.invoke(stack.LedgerQueue, r.take(stack.LedgerQueue)); failed != nil || time.Since(start) > time.Second {
			t.Errorf("%d failed after %v", len(failed), time.Since(start))
		}
		r.wantOrders(want)
	})
}

func TestAnOrderIsNotRefusedBeforeTheRestockThatWasSentFirst(t *testing.T) {
	for _, queueID := range []string{stack.LedgerQueue, stack.FairQueue} {
		for backlog, restockIsLate := range map[time.Duration]time.Duration{0: 2500 * time.Millisecond, time.Hour: time.Second} {
			if queueID == stack.FairQueue && backlog > 0 {
				continue // there a restock belongs in the line of its orders
			}
			withStack(t, nil, func(t *testing.T, r rig) {
				r.send(stack.LedgerQueue, restock("kettle", 0))
				r.invoke(stack.LedgerQueue, r.take(stack.LedgerQueue))
				r.send(stack.LedgerQueue, `{"op":"restock","id":"more","sku":"kettle","quantity":1}`, restock("new", 1))
				restocks := r.take(stack.LedgerQueue)
				time.Sleep(time.Millisecond)
				orders := []string{order("a", "kettle", 1), order("b", "new", 1), order("c", "kettle", 2), order("d", "typo", 1)}
				if queueID == stack.FairQueue {
					r.sendFair("orders", orders...)
				} else {
					r.send(queueID, orders...)
				}
				batch := r.take(queueID)
				time.Sleep(backlog)
				time.AfterFunc(restockIsLate, func() { r.invoke(stack.LedgerQueue, restocks) })
				if failed := r.invoke(queueID, batch); failed != nil {
					t.Errorf("failed: %q", failed)
				}
				r.wantOrders(map[string]ledger.State{"a": ledger.Sold, "b": ledger.Sold, "c": ledger.SoldOut, "d": ledger.Rejected})
			})
		}
	}
}

func TestACatalogueLoadsAtTheTablesRateAndARedeliveryCostsReads(t *testing.T) {
	const messages, each, unitsEach, unitsASecond = 50, 100, 6, 4000
	withModel(t, model.Published(), nil, func(t *testing.T, r rig) {
		for m := range messages {
			var body strings.Builder
			for n := range each {
				fmt.Fprintf(&body, `{"op":"restock","id":"po-%d","sku":"%d","quantity":150}`+"\n", m, m*each+n)
			}
			r.send(stack.LedgerQueue, body.String())
		}
		r.run()
		r.drain(stack.LedgerQueue, 2*messages*each*unitsEach*time.Second/unitsASecond)
		t.Logf("%v, %v write units", time.Since(began), r.DynamoDB.Usage(r.LedgerTable).WriteUnits)
		if skus := must(must(r.client.Inventory()).SKUs(t.Context())); len(skus) != messages*each {
			t.Errorf("%d products", len(skus))
		}
	})
	withStack(t, nil, func(t *testing.T, r rig) {
		r.send(stack.LedgerQueue, strings.Join([]string{
			restock("kettle", 9), order("a", "kettle", 1), hold("b", "kettle", 60), ending("confirm", "b"), order("c", "kettle", 99),
			`{"op":"add","id":"1","counter":"c","delta":1}`, `{"op":"return","id":"r","order":"a"}`,
		}, "\n"))
		deliveries := r.take(stack.LedgerQueue)
		r.invoke(stack.LedgerQueue, deliveries)
		before := r.DynamoDB.Usage(r.LedgerTable).WriteUnits
		deliveries[0].ReceiveCount++
		failed := r.invoke(stack.LedgerQueue, deliveries)
		if units := r.DynamoDB.Usage(r.LedgerTable).WriteUnits - before; failed != nil || units > 1 { // the watermark
			t.Errorf("%v write units; failed: %q", units, failed)
		}
	})
}

func TestAReleaseThatKeepsFailingDelaysRefusalsOnlyForAWhile(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.apply(restock("kettle", 1), hold("stuck", "kettle", 3600))
		r.throttle("stuck#")
		r.send(stack.LedgerQueue, ending("release", "stuck")+"\n"+order("a", "kettle", 1))
		r.run()
		time.Sleep(time.Minute)
		r.wantOrders(map[string]ledger.State{"a": ""})
		time.Sleep(2 * time.Minute)
		r.wantOrders(map[string]ledger.State{"a": ledger.SoldOut})
	})
}
