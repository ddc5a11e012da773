package inventory

import (
	"cmp"
	"fmt"

	"github.com/hotshard/hotshard/internal/commit"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/writer"
)

// contended is the number of setbacks after which a job asks for fewer
// buckets. A transaction on many seldom finds them all free.
const contended = 2

// A plan is what one round will do. It is made under the store's lock, from
// what the process knows, and makes no request.
type plan struct {
	// The transaction:
	moves   []planned
	keys    map[writer.Key]bool // of its receipts
	changed map[writer.Key]bool // the orders that it changes beside those
	shares  map[*product]*share
	actions int

	refusals []refused
	failures []failed
	unread   map[*product][]*job
}

type planned struct {
	job   *job
	drawn []draw
}

type refused struct {
	job *job
	sku string
}

type failed struct {
	job *job
	err error
}

// A share is one product's part in the transaction.
type share struct {
	buckets commit.Set
	changes [ledger.MaxBuckets]change
	// width is the number of buckets to raise the product to, or 0.
	width int
}

// A step is where a job stands after a plan has considered it.
type step struct {
	// joined is set if the transaction will finish the job.
	joined bool
	// blocker is a product whose busy buckets the job needs.
	blocker *product
}

func newPlan() *plan {
	return &plan{
		keys: map[writer.Key]bool{}, changed: map[writer.Key]bool{},
		shares: map[*product]*share{}, unread: map[*product][]*job{},
	}
}

// consider finds the next thing to do for j. A job that the plan leaves out
// waits for the next round.
func (pl *plan) consider(j *job) step {
	if pl.keys[j.Key] {
		return step{joined: true} // its twin's receipt answers it
	}
	if !pl.informed(j) || !pl.possible(j) || !pl.admits(j) {
		return step{}
	}
	w := &j.Work
	drawn, actions := make([]draw, len(w.items)), 1+len(w.also)+len(w.foreign)
	for i, p := range w.products {
		if drawn[i] = pl.choose(j, i); drawn[i] == nil || drawn[i].buckets()&p.cells.Busy() != 0 {
			if p.cells.Busy() == 0 {
				return step{} // the jobs before it took the units
			}
			return step{blocker: p}
		}
		sh := pl.share(p)
		more := (drawn[i].buckets() &^ sh.buckets).Len()
		if more > 0 && sh.buckets != 0 && j.Setbacks >= contended {
			return step{}
		}
		if actions += more; w.buckets > len(p.last.buckets) && sh.width == 0 {
			actions++
		}
	}
	if pl.actions+actions <= writer.MaxActions {
		pl.join(j, drawn, actions)
		return step{joined: true}
	}
	if pl.actions == 0 {
		return pl.tooLarge(j, actions)
	}
	return step{}
}

// admits reports whether j may share the transaction, which can have each item only once.
func (pl *plan) admits(j *job) bool {
	if len(pl.moves) > 0 && (j.Alone || pl.moves[0].job.Alone) {
		return false
	}
	for _, action := range j.Work.also {
		if pl.keys[action.Key] || pl.changed[action.Key] {
			return false
		}
	}
	return !pl.changed[j.Key]
}

// informed reports whether enough is known of j's products. If not, it plans
// to read them, or to report one that does not exist.
func (pl *plan) informed(j *job) bool {
	w, informed := &j.Work, true
	for _, p := range w.products {
		switch missing := len(p.last.buckets) == 0; {
		case p.stale, (missing || w.move == restock) && !p.readSince(w.arrived):
			pl.unread[p], informed = append(pl.unread[p], j), false
		case missing && w.move != restock && w.move != giveBack:
			pl.failures = append(pl.failures, failed{j, unknownProduct(p.sku)})
			return false
		}
	}
	return informed
}

// possible reports whether j's products seem to allow it. If not, it plans the
// refusal, or the read that will prove or disprove the need for one.
func (pl *plan) possible(j *job) bool {
	w, possible := &j.Work, true
	takes := w.move.takes()
	// While one of its products did not exist, an order was not sold out but wrong.
	since := w.arrived
	for _, p := range w.products {
		since = max(since, p.found)
	}
	for i, p := range w.products {
		quantity := w.items[i].Quantity
		if takes && p.proof.refuses(since, quantity) || w.move.adds() && p.added() > MaxStock-quantity {
			pl.refusals = append(pl.refusals, refused{j, p.sku})
			return false
		}
	}
	for i, p := range w.products {
		if takes && p.available() < w.items[i].Quantity {
			pl.unread[p], possible = append(pl.unread[p], j), false
		}
	}
	return possible
}

// choose returns the buckets for j's item i, or nil if there are none for now.
func (pl *plan) choose(j *job, i int) draw {
	w, p := &j.Work, j.Work.products[i]
	if w.move == giveBack {
		return w.drawn[i]
	}
	sh, quantity := pl.share(p), w.items[i].Quantity
	var units [ledger.MaxBuckets]int64
	if w.move.takes() {
		for n := range (commit.First(len(p.believed)) &^ p.cells.Busy()).All() {
			units[n] = p.believed[n].units - sh.changes[n].taken
		}
		return takeFrom(units[:len(p.believed)], sh.buckets, quantity, p.cells.Pick)
	}

	if sh.buckets != 0 && p.added() > MaxStock-commit.MaxGroup*ledger.MaxQuantity {
		return nil // a group might overflow where none of its restocks does
	}
	if w.move == takeBack { // to one bucket, so that a wide order can be returned whole
		free := commit.First(len(p.last.buckets)) &^ p.cells.Busy()
		if free == 0 {
			return nil
		}
		return draw{p.cells.Pick(cmp.Or(sh.buckets, free)): quantity}
	}
	for n, b := range p.believed {
		units[n] = b.units + sh.changes[n].gained
	}
	width := max(len(p.last.buckets), w.buckets, sh.width)
	all, some := commit.First(width), commit.Set(0)
	for range max(width>>max(j.Setbacks-contended, 0), 1) {
		some |= commit.Only(p.cells.Pick(all &^ some))
	}
	return spreadOver(some, units[:width], quantity)
}

var noShare share

// share returns p's share so far, which the caller must not change.
func (pl *plan) share(p *product) *share {
	if sh := pl.shares[p]; sh != nil {
		return sh
	}
	return &noShare
}

func (pl *plan) join(j *job, drawn []draw, actions int) {
	pl.moves = append(pl.moves, planned{j, drawn})
	pl.keys[j.Key] = true
	pl.actions += actions
	w := &j.Work
	for _, action := range w.also {
		pl.changed[action.Key] = true
	}
	for i, p := range w.products {
		if pl.shares[p] == nil {
			pl.shares[p] = &share{}
		}
		sh := pl.shares[p]
		if w.buckets > len(p.last.buckets) {
			sh.width = max(sh.width, w.buckets)
		}
		sh.buckets |= drawn[i].buckets()
		for n, units := range drawn[i] {
			sh.changes[n].include(w.move, units)
		}
	}
}

func (c *change) include(m move, units int64) {
	switch m {
	case sell:
		c.taken += units
	case correct:
		c.taken += units
		c.added -= units
	case restock:
		c.gained += units
		c.added += units
	case giveBack:
		c.gained += units
	case takeBack:
		c.gained += units
		c.added += units
		c.returned += units
	}
}

// tooLarge deals with a cart that does not fit a transaction of its own. It is
// an error only with every bucket to choose from, and fresh knowledge of them.
func (pl *plan) tooLarge(j *job, actions int) step {
	for _, p := range j.Work.products {
		if p.cells.Busy() != 0 {
			return step{blocker: p}
		}
	}
	fresh := true
	for _, p := range j.Work.products {
		if !p.readSince(j.Work.arrived) {
			pl.unread[p], fresh = append(pl.unread[p], j), false
		}
	}
	if fresh {
		fixed := 1 + len(j.Work.also) + len(j.Work.foreign)
		err := fmt.Errorf("%w: its items need %d buckets, and there is room for %d; split it",
			ledger.ErrTooManyActions, actions-fixed, writer.MaxActions-fixed)
		pl.failures = append(pl.failures, failed{j, err})
	}
	return step{}
}
