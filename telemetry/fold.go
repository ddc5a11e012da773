package telemetry

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/writer"
)

// finishTime is what a run keeps back from its deadline, to finish the nodes that
// it has begun and to delete their pages.
const finishTime = deleteDelay + 7*time.Second

// FoldOptions widen a [Store.Fold]. The zero value is the run to make each minute.
type FoldOptions struct {
	// All leaves no page that was there when the call began. It costs up to a
	// write unit for each device.
	All bool
	// Rebuild makes the roster anew, from a scan of the whole table.
	Rebuild bool
}

// FoldResult says what a [Store.Fold] did, also if part of it failed.
type FoldResult struct {
	// Pages were folded, with so many Readings, of which some went into Chunks.
	Pages    int `json:"pages"`
	Readings int `json:"readings"`
	Chunks   int `json:"chunks"`
	// WaitingNodes were due, and are left for the next run.
	WaitingNodes int `json:"waitingNodes"`
	// KeptUp says that the run left the heartbeat which lets writers use pages.
	KeptUp bool `json:"keptUp"`
	// RosterComplete says that questions about the fleet need no scan of the table.
	RosterComplete bool `json:"rosterComplete"`
	// DamagedItems were passed over, and Damage names the first of them.
	DamagedItems int     `json:"damagedItems"`
	Damage       []error `json:"-"`
}

func (r *FoldResult) add(next FoldResult) {
	next.Pages += r.Pages
	next.Readings += r.Readings
	next.Chunks += r.Chunks
	*r = next
}

// Fold does one run of the folder: it moves readings out of the shared pages that
// are full or old, towards their devices' own items. It changes no answer. Runs
// may overlap, and one that dies leaves only repeats, which readers drop.
//
// Call it each minute from one process, as the stack does. Writers share pages
// only while that goes on. The first call marks the table, which readers of
// format version 1 then refuse.
//
// A run that folds anything takes at least five seconds. It fits itself to the
// context's deadline, and leaves the rest to the next.
func (s *Store) Fold(ctx context.Context, o FoldOptions) (result FoldResult, err error) {
	if s.cfg.NoSharedPages {
		if o.Rebuild {
			return result, fmt.Errorf("%w: there is a roster only while pages are shared", ErrInvalid)
		}
		state, err := s.readControl(ctx)
		if err != nil || state.heartbeat.IsZero() { // no page comes before the first heartbeat
			return result, err
		}
	}
	if o.Rebuild {
		result, err = s.rebuildAnew(ctx)
	} else {
		result, err = s.foldDue(ctx)
	}
	if err != nil || !o.All {
		return result, err
	}
	r, err := s.editTree(ctx, nil, nil)
	r.result.KeptUp, r.result.RosterComplete = result.KeptUp, result.RosterComplete
	result.add(r.result)
	return result, err
}

// foldDue is the run of each minute.
func (s *Store) foldDue(ctx context.Context) (FoldResult, error) {
	held, state, err := s.announce(ctx, claim{})
	if err != nil {
		return FoldResult{}, err
	}
	defer held.release()
	ctx = held.ctx

	r := s.newRun(decodePlan(state.plan))
	r.pace, r.editors = r.plan.pace(), state.claims
	if deadline, ok := ctx.Deadline(); ok {
		r.stopAt = deadline.Add(-min(finishTime, time.Until(deadline)*3/4))
	}
	r.want(slices.Concat(nodesAt(0), nodesAt(polledDepth))...)
	if r.began.Before(state.deep) {
		r.want(nodesAt(aggregator.WriterDepth)...)
	}
	err = r.survey(ctx, r.plan.patrol())
	err = cmp.Or(err, r.foldLevels(ctx))

	r.plan.runs++
	r.plan.units = r.units
	err = cmp.Or(err, s.putControl(ctx, r.plan.encode()))
	s.forget(ctx, state.claims)
	if s.cfg.NoSharedPages || r.unfinished || r.plan.overgrown() {
		r.result.RosterComplete = state.rosterComplete()
		return r.result, err
	}
	if err == nil && state.heartbeat.IsZero() {
		err = s.markPaged(ctx)
	}
	if err == nil {
		err = s.heartbeat(ctx)
	}
	if err == nil {
		r.result.KeptUp = true
		state.rebuild, err = r.rebuildSome(ctx, state)
	}
	r.result.RosterComplete = state.rosterComplete()
	return r.result, err
}

// forget deletes the claims that dead processes left long ago.
func (s *Store) forget(ctx context.Context, claims []claim) {
	var keys []writer.Key
	for _, c := range claims {
		if time.Since(c.until) > claimLife {
			keys = append(keys, c.item.Key)
		}
	}
	_, _ = s.quiet.Delete(ctx, keys) // or else the next run does
}

// editTree folds the pages that an edit concerns, with no other fold at work on
// them. An edit that names no devices, or none at all, folds every page all the
// way. Before that it calls first, if set, equally undisturbed.
func (s *Store) editTree(ctx context.Context, edit *aggregator.Edit, first func(context.Context, *run) error) (*run, error) {
	r := s.newRun(decodePlan(writer.Item{}))
	partitions, top := nodesAt(partitionDepth), aggregator.Root
	r.all = edit == nil || len(edit.Devices) == 0
	if !r.all {
		partitions, top = ownersOf(edit.Devices)
	}
	held, err := s.exclude(ctx, top)
	if err != nil {
		return r, err
	}
	defer held.release()
	ctx, r.began, r.edit = held.ctx, time.Now(), edit

	if first != nil {
		if err := first(ctx, r); err != nil {
			return r, err
		}
	}
	paged, err := s.isPaged(ctx)
	if !paged {
		return r, err
	}
	for _, partition := range partitions {
		r.want(aggregator.Root, partition.Ancestor(polledDepth))
	}
	err = r.survey(ctx, partitions)
	return r, cmp.Or(err, r.foldLevels(ctx))
}

// ownersOf returns the partitions that own devices, and the deepest node that
// owns them all.
func ownersOf(devices map[string]bool) (partitions []aggregator.Node, top aggregator.Node) {
	for device := range devices {
		leaf := aggregator.LeafOf(device)
		if partitions == nil {
			top = leaf
		}
		for !top.Owns(leaf) {
			top = top.Ancestor(top.Depth() - 1)
		}
		partitions = append(partitions, leaf.Ancestor(partitionDepth))
	}
	slices.Sort(partitions)
	return slices.Compact(partitions), top
}
