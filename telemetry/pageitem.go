package telemetry

import (
	"context"
	"errors"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/shardkey"
	"github.com/hotshard/hotshard/writer"
)

// The stored form of a page; docs/format.md describes it.
const (
	attrDevices = "ids"
	attrSize    = "size"
	attrSince   = "since"
	attrLast    = "last"

	// partitionDepth is the depth of the deepest nodes with a partition key of
	// their own. Those below share their ancestor's, so that one query finds
	// them, and finds them top down.
	partitionDepth = 2
)

// A section is one of the two parts of a node. Pages sort before the roster, and
// both before the node's children, which is the way that data moves.
type section string

const (
	pageSection   section = "#p#"
	rosterSection section = "#r#"
)

// nodeKey returns the key of the item with a number and a hash in one section of
// a node. The number is a page's last time, or a roster's generation.
func nodeKey(node aggregator.Node, in section, number int64, hash string) writer.Key {
	split := min(node.Depth(), partitionDepth)
	return writer.Key{
		Partition: shardkey.Node(string(node[:split])),
		Sort:      string(node[split:]) + string(in) + padded(number) + "#" + hash,
	}
}

// nodeRange selects the items of one section whose number is from from to to.
func nodeRange(node aggregator.Node, in section, from, to int64) writer.Range {
	first, last := nodeKey(node, in, from, ""), nodeKey(node, in, to, "~")
	return writer.Range{Partition: first.Partition, From: first.Sort, To: last.Sort}
}

func wholeSection(node aggregator.Node, in section) writer.Range {
	return nodeRange(node, in, 0, math.MaxInt64)
}

// wholePartition selects all items of a node with a partition key of its own,
// and of the nodes that share it.
func wholePartition(node aggregator.Node) writer.Range {
	return writer.Range{Partition: shardkey.Node(string(node))}
}

// encodePage returns the item of a page, whose oldest content was written at since.
func encodePage(p aggregator.Page, since time.Time) writer.Item {
	item := pageItem(p, nodeKey(p.Node, pageSection, nanos(p.Last), p.Hash))
	item.Attrs[attrSince] = writer.Int(since.Unix())
	return item
}

// encodeRoster returns the item of one of a roster's pages. A later generation
// sorts later, so a reader that misses the old one meets the new one.
func encodeRoster(p aggregator.Page, generation int64) writer.Item {
	item := pageItem(p, nodeKey(p.Node, rosterSection, generation, p.Hash))
	item.Attrs[attrLast] = writer.Int(nanos(p.Last))
	return item
}

func pageItem(p aggregator.Page, key writer.Key) writer.Item {
	return writer.Item{Key: key, Expires: p.Expires, Attrs: writer.Attrs{
		writer.VersionAttr: writer.Int(version),
		attrDevices:        writer.Bytes(p.Devices),
		attrDeflated:       writer.Bytes(p.Data),
		attrSize:           writer.Int(int64(p.Size)),
	}}
}

// A storedPage is a page, or one of a roster's, as it was read.
type storedPage struct {
	aggregator.Page
	item       writer.Item
	section    section
	generation int64
	since      time.Time
	// damage says that the item is no page at all. What is wrong inside a page
	// shows when it is decoded, and then fails only its devices.
	damage error
}

// weight is what a page costs its readers, in bytes: its size, unless it takes
// unusually long to inflate.
func (p storedPage) weight() int {
	const keyBytes, usualInflation = 80, 4
	return keyBytes + max(len(p.Devices)+len(p.Data), p.Size/usualInflation)
}

func (s *Store) decodePage(item writer.Item) storedPage {
	prefix, _ := shardkey.ParseNode(item.Key.Partition)
	p := storedPage{item: item, section: pageSection}
	p.Node = aggregator.Node(prefix)
	p.damage = s.read.CheckVersion(item, version)
	if p.damage != nil {
		return p
	}
	parts := strings.SplitN(item.Key.Sort, "#", 4)
	if len(parts) != 4 {
		parts = make([]string, 4)
	}
	node, in := aggregator.Node(prefix+parts[0]), section("#"+parts[1]+"#")
	number, err := strconv.ParseUint(parts[2], 10, 63)
	isNode := node.Depth() <= aggregator.LeafDepth && strings.Trim(string(node), "0123456789abcdef") == ""
	if err != nil || !isNode || in != pageSection && in != rosterSection {
		p.damage = s.read.Damaged(item, errors.New("its sort key is not a node, a section, a number and a hash"))
		return p
	}

	last := int64(number)
	if in == rosterSection {
		p.generation = last
		last, _ = item.Int(attrLast)
	}
	size, _ := item.Int(attrSize)
	since, _ := item.Int(attrSince)
	p.Node, p.section, p.Hash = node, in, parts[3]
	p.Last, p.since, p.Expires = time.Unix(0, last).UTC(), time.Unix(since, 0), item.Expires
	p.Size = int(min(max(size, 0), 2*aggregator.MaxDecodedBytes))
	p.Devices, _ = item.Bytes(attrDevices)
	p.Data, _ = item.Bytes(attrDeflated)
	return p
}

// pageDamage adds the item's key to the damage that decoding found in p.
func (s *Store) pageDamage(p storedPage, damage error) error { return s.read.Damaged(p.item, damage) }

// pages reads the pages in a range of a node's partition.
func (s *Store) pages(ctx context.Context, r writer.Range) iter.Seq2[storedPage, error] {
	return func(yield func(storedPage, error) bool) {
		for item, err := range s.read.Query(ctx, r) {
			if err != nil {
				yield(storedPage{}, err)
				return
			}
			if !yield(s.decodePage(item), nil) {
				return
			}
		}
	}
}
