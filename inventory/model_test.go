package inventory_test

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/hotshard/hotshard/ledger"
)

// This file is the specification that histories are held to: a shop with no
// buckets, receipts or faults, which does one thing at a time.

var skus = [...]string{"kettle", "cup"}

// maxIDs bounds the order ids of a history, and its restock ids.
const maxIDs = 48

// Beside the ledger's operations, a history has these.
const (
	look   ledger.Kind = "look"   // Store.Order
	count  ledger.Kind = "count"  // Store.Stock, at rest
	expire ledger.Kind = "expire" // one overdue hold's part in a sweep
)

type request struct {
	ledger.Op
	id      int    // Op.ID as a number
	content string // Op.Fingerprint
	// late is set for a confirm that was sent at or after the hold's deadline.
	late bool
	// unanswered is set if no caller had learnt the order's state when this began.
	unanswered bool
}

// An answer is a state, a number, or the text of one of the ledger's errors.
type answer struct {
	text, short string
	state       ledger.State
	expires     time.Time
	// unknown is set if the caller never learnt what happened.
	unknown bool
}

func answerOf(order ledger.Order, err error) (a answer, definite bool) {
	if errors.Is(err, ledger.ErrUnknownOutcome) {
		return answer{unknown: true}, true
	}
	a = answer{text: string(order.State), state: order.State, short: order.Short, expires: order.Expires}
	for _, kind := range []error{
		ledger.ErrNotFound, ledger.ErrIDReused, ledger.ErrUnknownProduct, ledger.ErrInsufficientStock, ledger.ErrNotHeld, ledger.ErrAlreadySold,
	} {
		if errors.Is(err, kind) {
			a.text += kind.Error()
			return a, true
		}
	}
	return a, ledger.Classify(err) != ledger.Retry
}

type world struct {
	stocked   [len(skus)]bool
	available [len(skus)]int64
	orders    [maxIDs]modelOrder
	restocks  [maxIDs]modelRestock
}

type modelOrder struct {
	state   ledger.State
	content string
	held    [len(skus)]int64
}

type modelRestock struct{ content, outcome string }

var specification = porcupine.Model{
	Init: func() any { return world{} },
	Step: func(state, input, output any) (bool, any) {
		w := state.(world)
		r, got := input.(*request), output.(answer)
		before := w
		want := w.apply(r)
		if got.unknown {
			return true, w
		}
		if want == got.text {
			// A new refusal must name a product that was short.
			fresh := got.text == string(ledger.SoldOut) && before.orders[r.id].state == ""
			return !fresh || slices.ContainsFunc(r.Cart(), func(i ledger.Item) bool { return i.SKU == got.short && w.lacks(i) }), w
		}
		// A refusal holds from the moment of its proof, but others see it only
		// once it is stored.
		if r.unanswered && before.orders[r.id].state == ledger.SoldOut && r.Kind != ledger.Release {
			before.orders[r.id] = modelOrder{}
			unseen := before.apply(r)
			return unseen == got.text && before.orders[r.id].state == "", w
		}
		return false, w
	},
	DescribeOperation: func(input, output any) string {
		r, got := input.(*request), output.(answer)
		if got.unknown {
			got.text = "?"
		}
		return fmt.Sprintf("%s %s %s %d %v hold=%d late=%t -> %s", r.Kind, r.ID, r.SKU, r.Quantity, r.Items, r.HoldSeconds, r.late, got.text)
	},
}

func index(sku string) int { return slices.Index(skus[:], sku) }

func (w *world) lacks(i ledger.Item) bool { return w.available[index(i.SKU)] < i.Quantity }

func (w *world) apply(r *request) string {
	o := &w.orders[r.id]
	switch r.Kind {
	case count:
		return fmt.Sprint(w.available[index(r.SKU)])
	case ledger.Restock:
		return w.restock(r)
	case ledger.Place:
		return w.place(r)
	case expire:
		w.end(o, ledger.Expired)
		return ""
	case ledger.Release:
		if o.state == "" {
			o.state = ledger.Released
		}
		if w.end(o, ledger.Released); o.state == ledger.Sold {
			return string(o.state) + ledger.ErrAlreadySold.Error()
		}
	case ledger.Confirm:
		if r.late {
			w.end(o, ledger.Expired)
		}
		if w.end(o, ledger.Sold); o.state != ledger.Sold && o.state != "" {
			return string(o.state) + ledger.ErrNotHeld.Error()
		}
	}
	if o.state == "" {
		return ledger.ErrNotFound.Error()
	}
	return string(o.state)
}

func (w *world) restock(r *request) string {
	n, done := index(r.SKU), &w.restocks[r.id]
	switch {
	case done.content != "" && done.content != r.content:
		return ledger.ErrIDReused.Error()
	case done.content != "":
	case r.Quantity < 0 && !w.stocked[n]:
		return ledger.ErrUnknownProduct.Error()
	case w.available[n]+r.Quantity < 0:
		*done = modelRestock{r.content, ledger.ErrInsufficientStock.Error()}
	default:
		*done, w.stocked[n] = modelRestock{content: r.content}, true
		w.available[n] += r.Quantity
	}
	return done.outcome
}

func (w *world) place(r *request) string {
	o, cart := &w.orders[r.id], r.Cart()
	switch {
	case o.content != "" && o.content != r.content:
		return ledger.ErrIDReused.Error()
	case o.state != "":
	case slices.ContainsFunc(cart, func(i ledger.Item) bool { return !w.stocked[index(i.SKU)] }):
		return ledger.ErrUnknownProduct.Error()
	case slices.ContainsFunc(cart, w.lacks):
		*o = modelOrder{state: ledger.SoldOut, content: r.content}
	default:
		*o = modelOrder{state: ledger.Held, content: r.content}
		for _, i := range cart {
			w.available[index(i.SKU)] -= i.Quantity
			o.held[index(i.SKU)] = i.Quantity
		}
		if r.HoldSeconds == 0 {
			w.end(o, ledger.Sold)
		}
	}
	return string(o.state)
}

// end ends o if it is held.
func (w *world) end(o *modelOrder, ending ledger.State) {
	if o.state != ledger.Held {
		return
	}
	if ending != ledger.Sold {
		for n, units := range o.held {
			w.available[n] += units
		}
	}
	o.state, o.held = ending, [len(skus)]int64{}
}
