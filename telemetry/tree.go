package telemetry

import (
	"context"
	"sync/atomic"

	"github.com/hotshard/hotshard/aggregator"
)

// treeWorkers is how many partitions a reader of the whole tree fetches at once.
const treeWorkers = 16

// walkTree calls fn, concurrently, for every slice of the tree's pages and rosters.
// It finishes one level of partitions before it starts the next, and reads each
// partition in order, so it misses nothing that a fold moves meanwhile, except
// into the devices' own chunks.
func (s *Store) walkTree(ctx context.Context, fn func(slice) error) error {
	var failed atomic.Bool
	read := func(partition aggregator.Node) error {
		if failed.Load() {
			return nil
		}
		for pages, err := range s.slices(ctx, wholePartition(partition)) {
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
