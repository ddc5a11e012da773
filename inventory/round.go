package inventory

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hotshard/hotshard/internal/commit"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/writer"
)

func (s *Store) serve(ctx context.Context, jobs []*job) { s.round(ctx, jobs, false) }

// round takes each job one step further: into the round's transaction, to its
// refusal, or to a read of its products. With inOrder, no job passes another.
func (s *Store) round(ctx context.Context, jobs []*job, inOrder bool) {
	commit.FinishRepeats(ctx, s.table, jobs)
	done := commit.Admit(ctx, &s.pace, jobs)
	pl := s.takeTurn(ctx, jobs, inOrder)
	var steps sync.WaitGroup
	defer steps.Wait()
	for _, r := range pl.refusals {
		steps.Go(func() { s.refuse(ctx, r.job, r.sku) })
	}
	for _, f := range pl.failures {
		steps.Go(func() { s.fail(ctx, f.job, f.err) })
	}
	if len(pl.unread) > 0 {
		steps.Go(func() {
			for p, err := range s.read(ctx, slices.Collect(maps.Keys(pl.unread))) {
				for _, j := range pl.unread[p] {
					j.Fail(err)
				}
			}
		})
	}
	var outcome commit.Outcome
	if len(pl.moves) > 0 {
		outcome = s.transact(ctx, jobs, pl)
	}
	done(outcome)
	outcome.BackOff(ctx)
}

// refuse stores that a product could not serve j. That is a plain put, which
// costs half of its part in a transaction.
func (s *Store) refuse(ctx context.Context, j *job, sku string) {
	if j.Work.tentative && j.Work.move.takes() {
		j.Fail(fmt.Errorf("%w: %q has too few units", ledger.ErrShortForNow, sku))
		return
	}
	commit.Write(ctx, s.table, j, j.Work.refusal(sku))
}

// fail ends a job that cannot be carried out, unless it has been before.
func (s *Store) fail(ctx context.Context, j *job, err error) {
	switch {
	case j.Work.tentative && errors.Is(err, ledger.ErrUnknownProduct):
		j.Fail(fmt.Errorf("%w: %s", ledger.ErrShortForNow, err.Error())) // not wrapped, which would make it final
	case j.Work.replaces:
		j.Fail(err)
	default:
		commit.FailUnlessDone(ctx, s.table, []*job{j}, err)
	}
}

// takeTurn plans a round and takes its buckets. If the first job needs buckets
// that are busy, it waits for them with the line's other rounds behind it, so
// that a stream of small orders cannot starve a restock or a large order.
func (s *Store) takeTurn(ctx context.Context, jobs []*job, inOrder bool) *plan {
	turn := jobs[0].Work.busiest.turn
	select {
	case turn <- struct{}{}:
		defer func() { <-turn }()
	case <-ctx.Done():
		return newPlan()
	}
	slow := time.After(commit.Slow)
	for patient := true; ; {
		pl, freed := s.plan(jobs, inOrder, patient)
		if freed == nil {
			return pl
		}
		select {
		case <-freed:
		case <-slow:
			patient = false
		case <-ctx.Done():
			return newPlan()
		}
	}
}

// plan returns a plan whose buckets it has taken, or if it is patient and the
// first job is blocked, a channel to wait on.
func (s *Store) plan(jobs []*job, inOrder, patient bool) (*plan, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	pl, first := newPlan(), true
	for _, j := range jobs {
		if j.Finished() {
			continue // its caller left, and its products may be forgotten
		}
		step := pl.consider(j)
		if first && patient && step.blocker != nil {
			return nil, step.blocker.cells.Freed()
		}
		if inOrder && !step.joined {
			if !first { // what it needs comes after the transaction
				pl.refusals, pl.failures, pl.unread = nil, nil, nil
			}
			break
		}
		first = false
	}
	for p, sh := range pl.shares {
		for n := range sh.buckets.All() {
			p.cells.Take(n)
		}
	}
	return pl, nil
}

// transact sends a plan's transaction, and learns from how it went.
func (s *Store) transact(ctx context.Context, jobs []*job, pl *plan) commit.Outcome {
	entries := make([]commit.Entry[work], len(pl.moves))
	for i, m := range pl.moves {
		entries[i] = entryOf(m.job, m.drawn)
	}
	products := slices.Collect(maps.Keys(pl.shares))
	var actions []writer.Action
	for _, p := range products {
		sh := pl.shares[p]
		if sh.width > 0 {
			// In the same transaction as the units, so that no reader misses them.
			actions = append(actions, s.buckets.Widths.Action(p.sku, sh.width))
		}
		for n := range sh.buckets.All() {
			actions = append(actions, update(s.buckets.Key(p.sku, n), sh.changes[n]))
		}
	}

	outcome := commit.Transact(ctx, s.table, jobs, entries, actions)

	s.mu.Lock()
	reasons := outcome.Shards
	for _, p := range products {
		sh := pl.shares[p]
		if sh.width > 0 {
			if outcome.Applied {
				s.buckets.Widths.Learn(p.sku, sh.width)
			}
			p.stale, reasons = true, reasons[1:] // its width has changed, here or elsewhere
		}
		for n := range sh.buckets.All() {
			s.settle(p, n, sh.changes[n], outcome.Applied, reasons[0], len(entries))
			reasons = reasons[1:]
		}
	}
	s.mu.Unlock()
	return outcome
}
