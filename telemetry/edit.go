package telemetry

import (
	"cmp"
	"context"
	"slices"

	"github.com/hotshard/hotshard/aggregator"
)

// An editResult says what [Store.editTree] did, also if part of it failed.
type editResult struct {
	FoldResult
	// erasedItems counts the chunks and pages that held erased readings.
	erasedItems int
}

// editTree folds the pages that an edit concerns, with no other fold at work on
// them, and erases from chunks what it erases from those. An edit that names no
// devices, or none at all, folds every page all the way.
func (s *Store) editTree(ctx context.Context, edit *aggregator.Edit) (result editResult, _ error) {
	partitions, top := nodesAt(partitionDepth), aggregator.Root
	all := edit == nil || len(edit.Devices) == 0
	if !all {
		partitions, top = ownersOf(edit.Devices)
	}
	err := s.exclusively(ctx, top, func(held *heldClaim) error {
		r := s.newRun(held, emptyPlan())
		r.all, r.edit = all, edit
		err := r.applyEdit(held.ctx, partitions)
		result = editResult{r.result, r.erasedItems}
		return err
	})
	return result, err
}

// applyEdit folds the nodes in some partitions, and those above them.
//
// An erasure goes through its devices' chunks first, so that what stays has new
// traces before the old ones go. It does so again last, since the fold has also
// dropped the traces of chunks that were written in between.
func (r *run) applyEdit(ctx context.Context, partitions []aggregator.Node) error {
	if err := r.eraseChunks(ctx); err != nil {
		return err
	}
	paged, err := r.store.isPaged(ctx)
	if err != nil || !paged {
		return err
	}
	for _, partition := range partitions {
		r.want(aggregator.Root, partition.Ancestor(polledDepth))
	}
	surveyErr := r.survey(ctx, partitions)
	foldErr := r.foldLevels(ctx)
	if err := cmp.Or(surveyErr, foldErr); err != nil {
		return err
	}
	return r.eraseChunks(ctx)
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
