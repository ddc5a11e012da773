package replay

import (
	"context"
	"time"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/loadgen/internal/price"
	"github.com/hotshard/hotshard/loadgen/internal/traffic"
)

// leastSampled is the smallest fleet whose writers skip the root, so that one of
// its children can stand for all.
const leastSampled = 16_000

// FoldingCost returns what the folder is billed for each event of cfg's fleet in
// the steady state.
//
// Of a large fleet it replays only the devices under one child of the root. The
// folder's fixed costs then weigh sixteen times as much, so the figure errs high.
func FoldingCost(ctx context.Context, cfg Config) (price.Usage, error) {
	if cfg.Group.Devices >= leastSampled {
		cfg.Group.Devices /= aggregator.Children
		cfg.Keep = func(id string) bool { return aggregator.Root.Child(0).Owns(aggregator.LeafOf(id)) }
	}
	// The template's usual writers, each with a batch in each window.
	const writers, window = 5, 5 * time.Second
	size := traffic.Fleet{cfg.Group}.Rate() * window.Seconds() / writers
	cfg.Batches = Batches{Writers: writers, Sizes: []int{max(1, int(size))}}

	r, err := start(ctx, cfg)
	if err != nil {
		return price.Usage{}, err
	}
	defer r.Close()
	cycles, err := r.level(ctx)
	if err != nil {
		return price.Usage{}, err
	}
	return cycles.folding.Times(1 / float64(cycles.events)), nil
}
