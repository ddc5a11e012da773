package telemetry

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/writer"
)

// deleteWorkers is how many shards are emptied at once.
const deleteWorkers = 32

// Delete erases all of device's readings; see [Store.Erase].
func (s *Store) Delete(ctx context.Context, device string) (int, error) {
	return s.Erase(ctx, []string{device}, time.Time{}, time.Time{})
}

// Erase erases the devices' readings from from to before to, of which a zero
// time leaves that end open. It returns how many items held any. After an error,
// call it again. Readings written meanwhile may stay, and so does the item with
// a device's width, on which running writers rely.
//
// It waits for runs of the folder that are under way, and for other erasures, and
// takes at least five seconds if a page is involved. So give it all devices at once.
func (s *Store) Erase(ctx context.Context, devices []string, from, to time.Time) (int, error) {
	if _, err := (Range{From: from, To: to}).bounds(); err != nil {
		return 0, err
	}
	edit := &aggregator.Edit{Devices: map[string]bool{}, From: from, To: to}
	for _, device := range devices {
		if err := checkDevice(device); err != nil {
			return 0, err
		}
		edit.Devices[device] = true
	}
	if len(devices) == 0 {
		return 0, nil
	}
	edited, err := s.editTree(ctx, edit)
	return edited.erasedItems, err
}

// eraseChunks applies the run's erasure, if it has one, to its devices' own items.
func (r *run) eraseChunks(ctx context.Context) error {
	if !r.erases() {
		return nil
	}
	devices := slices.Sorted(maps.Keys(r.edit.Devices))
	l, widths, err := r.store.readWidths(ctx, devices...)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(deleteWorkers)
	var failed atomic.Bool
	for i, device := range devices {
		for shard := 0; shard < widths[i] && !failed.Load(); shard++ {
			group.Go(func() error {
				err := r.eraseShard(ctx, device, shard, l.paged)
				if err != nil {
					failed.Store(true)
				}
				return err
			})
		}
	}
	err = group.Wait()
	return cmp.Or(r.deletions.Wait(), err)
}

func (r *run) eraseShard(ctx context.Context, device string, shard int, paged bool) error {
	for items, err := range r.store.read.Pages(ctx, everyKind(device, shard)) {
		if err != nil {
			return err
		}
		parts, err := r.divide(device, shard, items)
		if err != nil {
			return err
		}
		if err := r.write(ctx, parts.remainders, r.store.hot.Put); err != nil {
			return err
		}
		// These take the place of the traces of erased readings.
		if paged {
			if err := r.trace(ctx, append(parts.kept, parts.remainders...)); err != nil {
				return err
			}
		}
		if err := r.write(ctx, parts.erased, r.store.hot.DeleteItems); err != nil {
			return err
		}
		r.deleteLater(ctx, parts.cut)
		r.locked(func() { r.erasedItems += len(parts.erased) + len(parts.cut) })
	}
	return nil
}

// divided is chunks sorted by what an erasure does to them.
type divided struct {
	kept, erased []writer.Item
	// cut have some readings that go, and remainders are the chunks of their others.
	cut, remainders []writer.Item
}

func (r *run) divide(device string, shard int, items []writer.Item) (d divided, _ error) {
	for _, item := range items {
		if _, _, isChunk := parseChunkKey(item.Key); !isChunk {
			continue
		}
		if r.edit.From.IsZero() && r.edit.To.IsZero() { // also what is damaged
			d.erased = append(d.erased, item)
			continue
		}
		c, err := r.store.decodeChunk(device, item)
		if err != nil {
			return d, err
		}
		if c.Last.Before(r.edit.From) || !r.edit.To.IsZero() && !c.First.Before(r.edit.To) {
			d.kept = append(d.kept, item)
			continue
		}
		if r.edit.Erases(device, c.First) && r.edit.Erases(device, c.Last) {
			d.erased = append(d.erased, item)
			continue
		}
		events, err := c.Events()
		if err != nil {
			return d, err
		}
		all := len(events)
		events = slices.DeleteFunc(events, func(e event.Event) bool { return r.edit.Erases(device, e.Time) })
		if len(events) == all {
			d.kept = append(d.kept, item)
			continue
		}
		d.cut = append(d.cut, item)
		remainders, _ := aggregator.Aggregate(events, aggregator.Options{Slot: c.Slot, Expires: c.Expires})
		for _, remainder := range remainders {
			// It stays in the chunk's source, since a reader may have finished the others.
			remainder.Kind, remainder.Version = c.Kind, max(remainder.Version, c.Kind.Version())
			d.remainders = append(d.remainders, encodeChunk(&remainder, shard))
		}
	}
	return d, nil
}
