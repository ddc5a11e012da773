package telemetry

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/writer"
)

const (
	// deleteDelay is how long a page stays after its content is stored further
	// down. It lets a reader fetch all levels at once, and keeps a backup from
	// holding the delete without the put.
	deleteDelay = 5 * time.Second
	// nodeWorkers is how many nodes a run has under way, and merges how many of
	// those may be decoded at once, which is what takes memory.
	nodeWorkers = 8
	merges      = 2
	// maxDamage is how many damaged items a run names.
	maxDamage = 20
)

// A run folds nodes, top down. It only reads, writes and deletes: the plan says
// which nodes, and [aggregator.Fold] what becomes of them.
type run struct {
	store *Store
	held  *heldClaim
	began time.Time
	// stopAt is when it takes on no more nodes. Zero for never.
	stopAt time.Time
	// pace spreads its writes out. Zero for no limit.
	pace pace
	// all folds every node that it knows of, however small.
	all bool
	// edit, if set, is applied, and nodes that it does not concern are left alone.
	edit *aggregator.Edit
	// editors were at work as it began. They do not wait for it, so it keeps off
	// their paths to its end.
	editors []claim

	merging   chan struct{}
	deletions errgroup.Group

	mu   sync.Mutex
	plan plan
	// wanted are the nodes to visit whatever the plan says.
	wanted map[aggregator.Node]bool
	// unfinished says that a wanted node, whose size is not known, was left waiting.
	unfinished  bool
	units       int64
	erasedItems int
	result      FoldResult
}

func (s *Store) newRun(held *heldClaim, p plan) *run {
	return &run{
		store: s, held: held, began: time.Now(), plan: p,
		merging: make(chan struct{}, merges), wanted: map[aggregator.Node]bool{},
	}
}

func (r *run) locked(fn func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fn()
}

func (r *run) want(nodes ...aggregator.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, node := range nodes {
		r.wanted[node] = true
	}
}

func (r *run) outOfTime() bool { return !r.stopAt.IsZero() && !time.Now().Before(r.stopAt) }

// survey reads partitions whole, and corrects the plan for their nodes.
func (r *run) survey(ctx context.Context, partitions []aggregator.Node) error {
	return inParallel(partitions, nodeWorkers, func(partition aggregator.Node) error {
		found := map[aggregator.Node]int{}
		for pages, err := range r.store.slices(ctx, wholePartition(partition)) {
			if err != nil {
				return err
			}
			node, isRoster := pages[0].Node, pages[0].section == rosterSection
			if !isRoster {
				found[node] += pages.weight()
			}
			if r.edit != nil || !isRoster && pages.isOld(r.began) {
				r.want(node)
			}
		}
		r.locked(func() {
			maps.DeleteFunc(r.plan.weights, func(node aggregator.Node, _ int) bool { return partition.Owns(node) })
			maps.Copy(r.plan.weights, found)
		})
		return nil
	})
}

// foldLevels visits the nodes that are wanted or due, one level after another,
// and returns once the pages that it folded are deleted.
func (r *run) foldLevels(ctx context.Context) error {
	var first error
	for depth := 0; depth <= aggregator.LeafDepth && ctx.Err() == nil; depth++ {
		err := inParallel(r.toVisit(depth), nodeWorkers, func(node aggregator.Node) error { return r.visit(ctx, node) })
		first = cmp.Or(first, err)
	}
	return cmp.Or(r.deletions.Wait(), first, context.Cause(ctx))
}

func (r *run) toVisit(depth int) (nodes []aggregator.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.all {
		for node := range r.plan.weights {
			r.wanted[node] = true
		}
	}
	if r.edit == nil {
		nodes = r.plan.due(depth)
	}
	for node := range r.wanted {
		if node.Depth() == depth && (r.edit != nil || !isFull(node, r.plan.weights[node])) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// A visit is a run's work on one node.
type visit struct {
	*run
	node aggregator.Node
	// roster is the node's roster as it now is, once it has been read.
	roster     slice
	rosterRead bool
	// folding says that the node has proved full, so its last slice goes too.
	folding bool
}

func (r *run) visit(ctx context.Context, node aggregator.Node) error {
	blocked := slices.ContainsFunc(r.editors, func(c claim) bool { return c.blocks(node) })
	if blocked || r.outOfTime() {
		r.leave(node)
		return nil
	}
	v := &visit{run: r, node: node}
	left := 0
	for pages, err := range r.store.slices(ctx, wholeSection(node, pageSection)) {
		if err == nil && r.outOfTime() {
			r.leave(node)
			return nil
		}
		if err == nil {
			pages, err = v.fold(ctx, pages)
		}
		if err != nil {
			r.leave(node)
			return err
		}
		left += pages.weight()
	}
	if r.edit != nil && !v.folding {
		_, err := v.fold(ctx, nil) // the roster alone
		return err
	}
	if node.Depth() > polledDepth {
		r.locked(func() { r.plan.weights[node] = left })
	}
	return nil
}

// leave notes a node that should have been visited, and was not.
func (r *run) leave(node aggregator.Node) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.WaitingNodes++
	r.unfinished = r.unfinished || r.wanted[node]
}

// fold folds a slice of the node's pages if they are due, and returns those that stay.
func (v *visit) fold(ctx context.Context, pages slice) (left slice, err error) {
	pages, err = v.usable(pages)
	if err != nil {
		return nil, err
	}
	old := len(pages) > 0 && pages.isOld(v.began)
	if v.edit == nil && (len(pages) == 0 || !v.all && !v.folding && !old && !isFull(v.node, pages.weight())) {
		return pages, nil
	}
	if err := v.readRoster(ctx); err != nil {
		return nil, err
	}
	if v.edit != nil && len(pages) == 0 && !slices.ContainsFunc(v.roster, v.concerns) {
		return nil, nil
	}

	// Near the root it is cheaper for all to go down first, and meet the rest there.
	finish := old || v.all && v.node.Depth() >= partitionDepth
	v.merging <- struct{}{}
	out := aggregator.Fold{Node: v.node, Now: v.began, Finish: finish, Edit: v.edit}.Merge(pages.plain(), v.roster.plain())
	<-v.merging
	if len(out.Damage)+len(out.RosterDamage) > 0 {
		// Without them the node may be neither full nor old.
		pages = v.markDamaged(pages, out.Damage)
		if v.roster, err = v.usable(v.markDamaged(v.roster, out.RosterDamage)); err != nil {
			return nil, err
		}
		return v.fold(ctx, pages)
	}
	v.folding = true
	return nil, v.replace(ctx, pages, out)
}

func (v *visit) markDamaged(pages slice, damage map[int]error) slice {
	for i, err := range damage {
		pages[i].damage = v.store.named(pages[i], err)
	}
	return pages
}

// usable leaves out the pages that are damaged, and those that an edit does not
// concern. An erasure cannot pass over a damaged page that may hold its device.
func (v *visit) usable(pages slice) (kept slice, _ error) {
	for _, p := range pages {
		concerned := v.concerns(p)
		switch {
		case p.damage == nil && (concerned || p.section == rosterSection):
			kept = append(kept, p)
		case p.damage == nil || !concerned:
		case v.edit != nil && len(v.edit.Devices) > 0:
			return nil, p.damage
		default:
			v.report(p.damage)
		}
	}
	return kept, nil
}

// concerns reports whether p may hold something that the run is after.
func (v *visit) concerns(p storedPage) bool {
	if v.edit == nil || len(v.edit.Devices) == 0 {
		return true
	}
	ids, err := p.DeviceIDs()
	return err != nil || slices.ContainsFunc(ids, func(id string) bool { return v.edit.Devices[id] })
}

func (v *visit) readRoster(ctx context.Context) (err error) {
	if v.rosterRead {
		return nil
	}
	for p, err := range v.store.pages(ctx, wholeSection(v.node, rosterSection)) {
		if err != nil {
			return err
		}
		v.roster = append(v.roster, p)
	}
	v.roster, err = v.usable(v.roster)
	v.rosterRead = true
	return err
}

// replace stores what a fold made of pages, and then has them deleted.
func (v *visit) replace(ctx context.Context, pages slice, out aggregator.Folded) error {
	since := v.began
	if len(pages) > 0 {
		since = pages.oldest()
	}
	var items []writer.Item
	for i := range out.Chunks {
		items = append(items, encodeChunk(&out.Chunks[i], 0))
	}
	for _, p := range out.Pages {
		items = append(items, encodePage(p, since))
	}
	if err := v.write(ctx, items, v.store.quiet.Put); err != nil {
		return err
	}
	consumed := pages.items()
	if out.RosterConsumed {
		// After the chunks, so that the roster never tells of a reading that cannot be read.
		consumed = append(consumed, v.roster.items()...)
		if err := v.replaceRoster(ctx, out.Roster); err != nil {
			return err
		}
	}
	v.deleteLater(ctx, consumed)

	v.locked(func() {
		for _, item := range items[len(out.Chunks):] {
			if p := v.store.decodePage(item); p.Node.Depth() > polledDepth {
				v.plan.weights[p.Node] += p.weight()
			}
		}
		v.result.Pages += len(pages)
		v.result.Readings += out.Readings
		v.result.Chunks += len(out.Chunks)
		if out.Erased > 0 {
			v.erasedItems += len(pages)
		}
	})
	return nil
}

func (v *visit) replaceRoster(ctx context.Context, pages []aggregator.Page) error {
	// The clock keeps generations rising even where an earlier roster has gone.
	generation := nanos(time.Now())
	for _, p := range v.roster {
		generation = max(generation, p.generation+1)
	}
	items := make([]writer.Item, len(pages))
	v.roster = nil
	for i, p := range pages {
		items[i] = encodeRoster(p, generation)
		v.roster = append(v.roster, v.store.decodePage(items[i]))
	}
	return v.write(ctx, items, v.store.quiet.Put)
}

// deleteLater deletes items whose content has just been stored elsewhere.
func (r *run) deleteLater(ctx context.Context, items []writer.Item) {
	if len(items) == 0 {
		return
	}
	r.deletions.Go(func() error {
		if err := sleep(ctx, deleteDelay); err != nil {
			return err
		}
		return r.write(ctx, items, r.store.quiet.DeleteItems)
	})
}

// write puts or deletes items, when the run's pace allows.
func (r *run) write(
	ctx context.Context, items []writer.Item, send func(context.Context, []writer.Item) ([]error, writer.Cost),
) error {
	if len(items) == 0 {
		return nil
	}
	var before int64
	r.locked(func() {
		before = r.units
		r.units += int64(writer.WriteUnits(items...))
	})
	if r.pace > 0 {
		at := r.began.Add(r.pace.timeFor(before))
		if !r.stopAt.IsZero() && at.After(r.stopAt) {
			at = r.stopAt // what has been begun is finished
		}
		if err := sleep(ctx, time.Until(at)); err != nil {
			return err
		}
	}
	if err := r.held.check(); err != nil {
		return err
	}
	errs, _ := send(ctx, items)
	return cmp.Or(errs...)
}

// report notes a damaged item that the run passes over.
func (r *run) report(damage error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.DamagedItems++
	if len(r.result.Damage) < maxDamage {
		r.result.Damage = append(r.result.Damage, damage)
	}
}
