package telemetry

import (
	"context"
	"sync/atomic"

	"github.com/hotshard/hotshard/aggregator"
)

// treeWorkers is how many partitions a reader of the whole tree fetches at once.
const treeWorkers = 16

// walkTree calls fn, concurrently, for every group of the tree's pages and rosters.
// It finishes one level of partitions before it starts the next, and reads each
// partition in order, so it misses nothing that a fold moves meanwhile, except
// into the devices' own chunks.
func (s *Store) walkTree(ctx context.Context, fn func(pageGroup) error) error {
	var failed atomic.Bool
	read := func(partition aggregator.Node) error {
		if failed.Load() {
			return nil
		}
		for pages, err := range s.pageGroups(ctx, wholePartition(partition)) {
			if err == nil {
				err = fn(pages)
			}
			if err != nil {
				failed.Store(true)
				return err
			}
		}
		return nil
	}
	for depth := range partitionDepth + 1 {
		if err := inParallel(nodesAt(depth), treeWorkers, read); err != nil {
			return err
		}
	}
	return nil
}

// nodesAt returns every node at a depth.
func nodesAt(depth int) []aggregator.Node {
	if depth == 0 {
		return []aggregator.Node{aggregator.Root}
	}
	var nodes []aggregator.Node
	for _, parent := range nodesAt(depth - 1) {
		for i := range aggregator.Children {
			nodes = append(nodes, parent.Child(i))
		}
	}
	return nodes
}

// pathOf returns the nodes that own device, top down.
func pathOf(device string) []aggregator.Node {
	leaf := aggregator.LeafOf(device)
	path := make([]aggregator.Node, aggregator.LeafDepth+1)
	for depth := range path {
		path[depth] = leaf.Ancestor(depth)
	}
	return path
}
