package function

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/ledger"
)

// maxWaiting bounds the operations that wait for the stores at once. It is
// well over what fills their transactions.
const maxWaiting = 4000

// applyTogether runs operations at once, so that they share transactions. A
// standard queue has no order, so it takes the one in which most can succeed:
// a product's restocks before its orders, and an order before its confirm.
func applyTogether(ctx context.Context, a *app.App, operations []*operation) {
	operations = slices.Clone(operations)
	slices.SortStableFunc(operations, func(a, b *operation) int { return step(a.Op) - step(b.Op) })
	restocks, orders := map[string]*stage{}, map[string]*stage{}
	waiting := make(chan struct{}, maxWaiting)
	var all sync.WaitGroup
	defer all.Wait()
	for _, op := range operations {
		if op.Err != nil {
			continue
		}
		var after []*stage
		own := &stage{}
		switch step(op.Op) {
		case restocking:
			own = stageOf(restocks, op.Op.SKU)
		case taking:
			after = append(after, restocks[op.Op.SKU])
			for _, item := range op.Op.Items {
				after = append(after, restocks[item.SKU])
			}
			if op.Op.Kind == ledger.Place {
				own = stageOf(orders, op.Op.ID)
			}
		case closing:
			after = append(after, orders[op.Op.ID])
		}
		own.running.Add(1)
		waiting <- struct{}{}
		all.Go(func() {
			defer func() { <-waiting }()
			for _, earlier := range after {
				op.Err = cmp.Or(op.Err, earlier.wait())
			}
			op.apply(ctx, a)
			own.finish(op)
		})
	}
}

// The steps of a batch.
const (
	restocking = iota
	taking
	closing
)

func step(op ledger.Op) int {
	switch {
	case op.Kind == ledger.Restock && op.Quantity > 0:
		return restocking
	case op.Kind == ledger.Confirm || op.Kind == ledger.Release:
		return closing
	}
	return taking
}

// A stage is the operations on one product or order that others wait for.
type stage struct {
	running sync.WaitGroup
	once    sync.Once
	failure error
}

func stageOf(stages map[string]*stage, name string) *stage {
	if stages[name] == nil {
		stages[name] = &stage{}
	}
	return stages[name]
}

func (s *stage) finish(op *operation) {
	if op.mustRetry() {
		s.once.Do(func() { s.failure = fmt.Errorf("it waits for %s %q: %w", op.Op.Kind, op.Op.ID, op.Err) })
	}
	s.running.Done()
}

// wait fails if one of the stage's operations must be retried. Without it, what
// comes after could be refused for good. A nil stage has none.
func (s *stage) wait() error {
	if s == nil {
		return nil
	}
	s.running.Wait()
	return s.failure
}
