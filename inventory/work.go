package inventory

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/hotshard/hotshard/internal/commit"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/writer"
)

type job = commit.Job[work]

// A move is one of the ways in which units enter or leave buckets.
type move int

const (
	sell     move = iota // an order takes them
	correct              // a correction takes them, as if never added
	restock              // they are added
	giveBack             // a hold that ends gives them back
	takeBack             // a return brings them back after a sale
)

func (m move) takes() bool { return m == sell || m == correct }

// adds reports whether the units count as added, of which a product has a limit.
func (m move) adds() bool { return m == restock || m == takeBack }

// work is an operation's part in a transaction. With no items it changes no bucket.
type work struct {
	move  move
	items []ledger.Item
	// buckets is the least number of buckets that a restock leaves.
	buckets int
	// drawn is where a hold that ends had its units from.
	drawn []draw
	// receipt returns the put that records the move, and refusal the put that
	// records that a product had too few units, or too many.
	receipt func([]draw) writer.Action
	refusal func(sku string) writer.Action
	// replaces is set if the receipt is an order's next revision. That there is
	// one already then says nothing about the job.
	replaces bool
	// also and foreign go into the transaction with the receipt.
	also    []writer.Action
	foreign []types.TransactWriteItem
	// tentative is [ledger.Op.Tentative].
	tentative bool

	// Set on arrival:
	arrived  tick
	products []*product // one for each item
	busiest  *product   // whose line it waits in
	callers  int        // on that product, with this one
}

// A draw has the units of one item, by bucket.
type draw map[int]int64

func restockJob(op ledger.Op) *job {
	key, fingerprint := commit.ReceiptKey(ledger.Restock, op.ID, op.SKU), op.Fingerprint()
	w, refused := work{move: restock, buckets: op.Buckets, tentative: op.Tentative}, commit.Overflow
	if op.Quantity < 0 {
		w.move, refused = correct, commit.Insufficient
	} else if w.buckets == 0 {
		w.buckets = defaultBuckets(op.Quantity)
	}
	w.items = []ledger.Item{{SKU: op.SKU, Quantity: max(op.Quantity, -op.Quantity)}}
	w.receipt = func([]draw) writer.Action { return commit.NewReceipt(key, fingerprint, commit.Applied) }
	w.refusal = func(string) writer.Action { return commit.NewReceipt(key, fingerprint, refused) }
	j := commit.NewJob(key, w)
	j.Repeat = op.Redelivered
	return j
}

// defaultBuckets keeps an ordinary product in one bucket. Each further one costs
// a read unit whenever it is shown, and an action in a cart that needs it.
func defaultBuckets(quantity int64) int { return int(min(max(quantity/100, 1), 16)) }

// orderJob leaves the receipt's making to the round. That keeps a caller's stack
// small, which matters when ten thousand wait.
func orderJob(op *ledger.Op) *job {
	// Copies, since a round may outlast its caller.
	op.Items, op.Meta = op.Cart(), slices.Clone(op.Meta)
	order := func(state ledger.State) record {
		r := newRecord(op.ID, op.Fingerprint(), state)
		r.Items, r.Meta = op.Items, op.Meta
		return r
	}
	j := commit.NewJob(orderKey(op.ID), work{
		move:      sell,
		items:     op.Items,
		tentative: op.Tentative,
		receipt: func(drawn []draw) writer.Action {
			if op.HoldSeconds == 0 {
				return order(ledger.Sold).create()
			}
			r := order(ledger.Held)
			r.Expires, r.drawn = r.PlacedAt.Add(time.Duration(op.HoldSeconds)*time.Second), drawn
			return r.create()
		},
		refusal: func(sku string) writer.Action {
			r := order(ledger.SoldOut)
			r.Short = sku
			return r.create()
		},
	})
	j.Repeat = op.Redelivered
	return j
}

// plainJob puts a receipt, and moves no units.
func plainJob(put writer.Action) *job {
	return commit.NewJob(put.Key, work{receipt: func([]draw) writer.Action { return put }})
}

func entryOf(j *job, drawn []draw) commit.Entry[work] {
	w := &j.Work
	return commit.Entry[work]{Job: j, Receipt: w.receipt(drawn), Also: w.also, Foreign: w.foreign}
}

// do waits for j's receipt.
func (s *Store) do(ctx context.Context, j *job) (commit.Receipt, error) {
	if len(j.Work.items) == 0 {
		s.doAlone(ctx, j)
		return j.Result()
	}
	s.arrive(&j.Work)
	defer s.depart(&j.Work)
	return s.queue.Do(ctx, j.Work.busiest.sku, j)
}

// doAlone finishes a job that needs no bucket, and so no place in a product's line.
func (s *Store) doAlone(ctx context.Context, j *job) {
	entry := entryOf(j, nil)
	if len(entry.Also) == 0 {
		commit.Write(ctx, s.table, j, entry.Receipt)
	}
	for !j.Finished() {
		commit.Transact(ctx, s.table, []*job{j}, []commit.Entry[work]{entry}, nil).BackOff(ctx)
	}
}

// arrive ties w to its products. A cart joins the line of the one with the most
// callers, so that carts which share a hot product share transactions too.
func (s *Store) arrive(w *work) {
	s.mu.Lock()
	defer s.mu.Unlock()
	w.arrived, w.products = s.now(), make([]*product, len(w.items))
	for i, item := range w.items {
		var users int
		if w.products[i], users = s.products.Pin(item.SKU); users > w.callers {
			w.busiest, w.callers = w.products[i], users
		}
	}
}

func (s *Store) depart(w *work) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, item := range w.items {
		s.products.Unpin(item.SKU)
	}
}
