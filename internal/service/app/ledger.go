package app

import (
	"context"
	"errors"

	"github.com/hotshard/hotshard/inventory"
	"github.com/hotshard/hotshard/ledger"
)

// Outcome is what an operation came to.
type Outcome struct {
	// Order is set for an order, a confirm and a release.
	Order ledger.Order
	// Refused says that Order is a definite no to this operation.
	Refused bool
}

// Apply carries out one operation, for the queues, HTTP and the command line.
func (a *App) Apply(ctx context.Context, op ledger.Op) (o Outcome, err error) {
	if op.Kind == ledger.Add {
		counters, err := a.Counters()
		if err != nil {
			return o, err
		}
		return o, counters.Add(ctx, op)
	}
	stock, err := a.Inventory()
	if err != nil {
		return o, err
	}
	switch op.Kind {
	case ledger.Restock:
		err = stock.Restock(ctx, op)
	case ledger.Confirm:
		o.Order, err = stock.Confirm(ctx, op)
	case ledger.Release:
		o.Order, err = stock.Release(ctx, op)
	default:
		o.Order, err = stock.Place(ctx, op)
		o.Refused = err == nil && o.Order.Refused()
	}
	o.Refused = o.Refused || errors.Is(err, ledger.ErrNotHeld) || errors.Is(err, ledger.ErrAlreadySold)
	return o, err
}

// Answer applies op and returns what to show its caller: the order, the stock
// afterwards, or an add itself. With refused, it is the order that says no.
func (a *App) Answer(ctx context.Context, op ledger.Op) (answer any, refused bool, err error) {
	outcome, err := a.Apply(ctx, op)
	switch {
	case err == nil && op.Kind == ledger.Add:
		// The total would cost a read of every shard on each add.
		return Added{op.Counter, op.ID, op.Delta}, false, nil
	case err == nil && op.Kind == ledger.Restock:
		stock, err := a.Stock(ctx, op.SKU)
		return stock, false, err
	}
	return outcome.Order, outcome.Refused, err
}

// Added acknowledges an add.
type Added struct {
	Counter string `json:"counter"`
	ID      string `json:"id"`
	Delta   int64  `json:"delta"`
}

// Total is a counter's value.
type Total struct {
	Counter string `json:"counter"`
	Value   int64  `json:"value"`
}

// Counter reads a counter.
func (a *App) Counter(ctx context.Context, name string) (Total, error) {
	counters, err := a.Counters()
	if err != nil {
		return Total{}, err
	}
	value, err := counters.Get(ctx, name)
	return Total{name, value}, err
}

// Stock reads a product.
func (a *App) Stock(ctx context.Context, sku string) (inventory.Stock, error) {
	store, err := a.Inventory()
	if err != nil {
		return inventory.Stock{}, err
	}
	return store.Stock(ctx, sku)
}

// Order reads an order.
func (a *App) Order(ctx context.Context, id string) (ledger.Order, error) {
	store, err := a.Inventory()
	if err != nil {
		return ledger.Order{}, err
	}
	return store.Order(ctx, id)
}
