package inventory

import (
	"context"
	"slices"

	"github.com/hotshard/hotshard/internal/commit"
	"github.com/hotshard/hotshard/ledger"
)

// shareOf returns the inbox that an order may go through. It takes only orders
// that must end in a receipt, since that is all that their callers can see.
func (s *Store) shareOf(op *ledger.Op, w *work) (commit.Share, bool) {
	if !s.inbox.Takes(op, w.callers) || len(w.foreign) > 0 {
		return commit.Share{}, false
	}
	buckets := int64(0)
	for _, item := range w.items {
		buckets += min(item.Quantity, ledger.MaxBuckets)
	}
	if buckets > commit.MaxGroup { // it may be too large for a transaction
		return commit.Share{}, false
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	p := w.busiest
	if crowded := slices.IndexFunc(w.products, func(p *product) bool { return p.crowd.Known() }); crowded >= 0 {
		p = w.products[crowded]
	}
	// A crowd shows that its own product exists, but not that the others of a cart do.
	untried := slices.ContainsFunc(w.products, func(other *product) bool { return other != p && other.found == 0 })
	return commit.Share{
		Inbox: s.inbox, Op: op, Name: p.sku, Crowd: &p.crowd, Shards: len(p.believed), Untried: untried,
	}, true
}

// placeForAnother places an order from the inbox. Its caller reads the receipt.
func (s *Store) placeForAnother(ctx context.Context, op ledger.Op) error {
	op, err := op.As(ledger.Place)
	if err != nil {
		return err
	}
	_, err = s.do(ctx, orderJob(&op))
	return err
}
