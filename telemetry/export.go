package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/writer"
)

// exportAhead is how many devices an export starts to read before their turn.
const exportAhead = 16

// Export returns every distinct reading of every device: in order of device id,
// and each oldest first. It reads the shared pages, scans the table's keys and
// then queries each device, so it costs about twice the table's size in reads.
// Its memory grows only with the number of devices, by up to 2 KB each.
//
// A damaged item ends only its devices: Export yields the error, and goes on with
// the next device if the caller does.
func (s *Store) Export(ctx context.Context) iter.Seq2[event.Event, error] {
	return func(yield func(event.Event, error) bool) {
		// The pages come first, since a fold can move readings from them to a part
		// of the table that a scan has passed.
		found := &inventory{devices: map[string]*extent{}}
		err := found.readPages(ctx, s)
		if err == nil {
			err = found.scanKeys(ctx, s)
		}
		if err != nil {
			yield(event.Event{}, err)
			return
		}
		for _, damage := range found.damage {
			if !yield(event.Event{}, damage) {
				return
			}
		}

		var waiting []*query
		defer func() {
			for _, q := range waiting {
				q.close()
			}
		}()
		devices := slices.Sorted(maps.Keys(found.devices))
		for len(devices)+len(waiting) > 0 {
			for len(devices) > 0 && len(waiting) <= exportAhead {
				waiting = append(waiting, s.openExtent(ctx, devices[0], found.devices[devices[0]]))
				delete(found.devices, devices[0])
				devices = devices[1:]
			}
			more := true
			waiting[0].each(func(e event.Event, err error) bool {
				more = yield(e, err) && (err == nil || IsDamage(err))
				return more
			})
			if !more {
				return
			}
			waiting[0].close()
			waiting[0], waiting = nil, waiting[1:]
		}
	}
}

// An extent says where a device's readings are. It spares an export the
// directory and the empty sources, which are most of a small device's requests.
type extent struct {
	// shards has, for each kind, how many shards can hold it.
	shards [aggregator.Day + 1]uint16
	// shared is what the pages held, packed as its chunks would be.
	shared []aggregator.Chunk
	// damage is that of a page which lists the device.
	damage error
}

// An inventory is the extent of every device.
type inventory struct {
	mu      sync.Mutex
	devices map[string]*extent
	// damage is that of the pages whose devices cannot be known.
	damage []error
}

func (inv *inventory) of(device string) *extent {
	x := inv.devices[device]
	if x == nil {
		x = &extent{}
		inv.devices[device] = x
	}
	return x
}

func (inv *inventory) readPages(ctx context.Context, s *Store) error {
	paged, err := s.isPaged(ctx)
	if errors.Is(err, writer.ErrRejected) {
		return fmt.Errorf("%w: this is not a telemetry table: %w", ErrInvalid, err)
	}
	if !paged {
		return err
	}
	merging := make(chan struct{}, merges)
	return s.walkTree(ctx, func(pages slice) error {
		if pages[0].section == rosterSection {
			return nil
		}
		merging <- struct{}{}
		defer func() { <-merging }()
		out := aggregator.Fold{Node: pages[0].Node, Now: time.Now(), Finish: true}.Merge(pages.plain(), nil)

		inv.mu.Lock()
		defer inv.mu.Unlock()
		for _, c := range out.Chunks {
			c.Device, c.Summary = strings.Clone(c.Device), ""
			x := inv.of(c.Device)
			x.shared = append(x.shared, c)
		}
		for i, err := range out.Damage {
			damage := cmp.Or(pages[i].damage, s.named(pages[i], err))
			ids, err := pages[i].DeviceIDs()
			if err != nil {
				inv.damage = append(inv.damage, damage)
			}
			for _, device := range ids {
				inv.of(device).damage = fmt.Errorf("device %q: %w", device, damage)
			}
		}
		return nil
	})
}

func (inv *inventory) scanKeys(ctx context.Context, s *Store) error {
	for item, err := range s.read.Keys(ctx) {
		if err != nil {
			return err
		}
		device, from, isChunk := parseChunkKey(item.Key)
		if isChunk {
			shards := &inv.of(device).shards[from.kind]
			*shards = max(*shards, uint16(from.shard+1))
		}
	}
	return nil
}

// openExtent fetches little of each source, since the query may wait its turn.
func (s *Store) openExtent(ctx context.Context, device string, x *extent) *query {
	q := s.newQuery(ctx, device, bounds{to: math.MaxInt64}, 0)
	q.shared = x.shared
	if x.damage != nil {
		q.streams = append(q.streams, func(yield func(aggregator.Chunk, error) bool) { yield(aggregator.Chunk{}, x.damage) })
		return q
	}
	width := max(1, int(x.shards[aggregator.Short]))
	p := paging{first: max(2, smallPage/width), bytes: readAhead / width, lazy: true}
	for kind, shards := range x.shards {
		for shard := range int(shards) {
			q.read(source{aggregator.Kind(kind), shard}, p)
		}
	}
	return q
}
