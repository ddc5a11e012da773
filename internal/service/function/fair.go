package function

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/ledger"
)

// strayReceives is how often a confirm may find no order while a product's line
// waits behind it: for about half a minute.
const strayReceives = 5

// applyInOrder serves each FIFO group in arrival order. After a failure the
// rest of that group waits.
func applyInOrder(ctx context.Context, a *app.App, operations []*operation) {
	groups := map[string][]*operation{}
	for _, op := range operations {
		id := op.record.Attributes.MessageGroupID
		groups[id] = append(groups[id], op)
	}
	var wg sync.WaitGroup
	for _, group := range groups {
		wg.Go(func() {
			for len(group) > 0 {
				n := applyFirst(ctx, a, group)
				if slices.ContainsFunc(group[:n], (*operation).mustRetry) {
					for _, later := range group[n:] {
						later.Err = errors.New("it waits for an earlier message of its group")
					}
					return
				}
				group = group[n:]
			}
		})
	}
	wg.Wait()
}

// applyFirst applies a group's first operation or, so that they can share a
// transaction, all of the orders that it begins with. It returns how many.
func applyFirst(ctx context.Context, a *app.App, group []*operation) int {
	var orders []ledger.Op
	for _, op := range group {
		if op.Err != nil || op.Op.Kind != ledger.Place {
			break
		}
		orders = append(orders, op.Op)
	}
	store, err := a.Inventory()
	if len(orders) == 0 || err != nil {
		group[0].apply(ctx, a)
		group[0].stepAside()
		return 1
	}
	ctx, cancel := context.WithTimeout(ctx, operationTime)
	defer cancel()
	for i, result := range store.PlaceInOrder(ctx, orders) {
		group[i].Err, group[i].refused = result.Err, result.Order.Refused()
	}
	return len(orders)
}

// stepAside gives up on a confirm whose order does not come. The producer puts
// confirms in groups of their own, where they can wait as long as any message.
func (op *operation) stepAside() {
	ownGroup := strings.HasPrefix(op.record.Attributes.MessageGroupID, "order:")
	if errors.Is(op.Err, ledger.ErrNotFound) && !ownGroup && op.record.receives() >= strayReceives {
		op.Err = fmt.Errorf("%w: %w, and its group cannot wait longer; redrive this once the order is placed", ledger.ErrInvalid, op.Err)
	}
}
