package aggregator

import (
	"slices"
	"strings"

	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/internal/capacity"
)

const (
	// chunkWorth is the content at which a device's own chunk becomes cheaper than
	// further steps through the tree: about thirty readings of four numbers.
	chunkWorth = 900
	// crowdedNode is how many devices are too many for a node to collect a chunk's worth
	// of each. Their readings will move further down in any case.
	crowdedNode = 300
	// WriterDepth is the deepest level at which [Share] puts pages.
	WriterDepth = 2
)

// Shared is the items that store a write.
type Shared struct {
	// Chunks are in order of device and time.
	Chunks []Chunk
	Pages  []Page
	// Shed counts the distinct readings dropped, by device.
	Shed map[string]int
}

// Share is like [Aggregate], but gives chunks only to the devices whose readings
// are worth one. The others' readings share pages, with traces of the first.
// No page lies above leastDepth.
func Share(events []event.Event, o Options, leastDepth int) Shared {
	devices, shed := rowsByDevice(events, o)
	p := newPacker(Day, true)
	defer p.release()
	for i := range devices {
		d := &devices[i]
		if contentBytes(d.rows) >= chunkWorth {
			p.pack(d.rows)
			d.rows = tracesOf(d.rows)
		}
	}
	return Shared{p.chunks, p.spread(devices, Root, leastDepth, WriterDepth), shed}
}

// contentBytes returns about how many bytes rows take as columns, without the names,
// which a page's devices share.
func contentBytes(rows []row) (bytes int) {
	for i := range rows {
		bytes += 6 + len(rows[i].Origin)
		for _, v := range rows[i].Values {
			bytes += 1 + len(v.JSON)
			if len(v.JSON) > MaxTraceText {
				bytes += len(v.JSON) // long text deflates badly, and is cheap to trace
			}
		}
	}
	return bytes
}

// A placed device knows its way down the tree.
type placed struct {
	device
	leaf Node
	// bytes is about what it adds to a page.
	bytes int
}

// spread returns pages for devices, which are in order of id and owned by top.
// It puts them at the cheapest depth from least to most.
func (e *encoder) spread(devices []device, top Node, least, most int) (pages []Page) {
	all := make([]placed, len(devices))
	for i, d := range devices {
		const deflatesTo = 2 // a half
		all[i] = placed{d, LeafOf(d.id), (len(d.id) + contentBytes(d.rows)) / deflatesTo}
	}
	depth := least
	folding := most == LeafDepth // only a fold puts pages that deep
	for depth < most && worthSkipping(all, top, depth, folding) {
		depth++
	}

	rows := map[Node][]row{}
	for _, d := range all {
		node := d.leaf.Ancestor(depth)
		rows[node] = append(rows[node], d.rows...)
	}
	for node, own := range rows {
		pages = append(pages, e.cutPages(node, own)...)
	}
	slices.SortStableFunc(pages, func(a, b Page) int { return strings.Compare(string(a.Node), string(b.Node)) })
	return pages
}

// worthSkipping reports whether devices should skip the level at depth. That
// spares a fold its writes, but makes more and smaller pages, each rounded up
// to a unit. Nothing is spared at a level where the devices would have stayed.
func worthSkipping(devices []placed, top Node, depth int, folding bool) bool {
	nodes := 1
	for range depth - top.Depth() {
		nodes *= Children
	}
	if depth > 0 && len(devices) <= nodes*crowdedNode {
		return false
	}
	bytes := 0
	for _, d := range devices {
		bytes += d.bytes
	}
	// Small pages also deflate badly, and fill their node before its devices have a
	// chunk's worth. A writer bears that to keep large fleets' polled nodes small.
	if folding {
		bytes /= 2
	}
	return pageUnits(devices, depth+1) <= pageUnits(devices, depth)+bytes/capacity.WriteUnitBytes
}

// pageUnits returns about how many write units the devices' pages take at a depth.
func pageUnits(devices []placed, depth int) (units int) {
	bytes := map[Node]int{}
	for _, d := range devices {
		bytes[d.leaf.Ancestor(depth)] += d.bytes
	}
	for _, n := range bytes {
		units += capacity.WriteUnits(itemOverhead + n)
	}
	return units
}
