package telemetry

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/writer"
)

// groupWeight is about how much of a node is decoded at once. It then takes some
// 50 MB.
const groupWeight = 2 << 20

// A pageGroup is some consecutive pages of one section of a node.
type pageGroup []storedPage

func (pages pageGroup) weight() (bytes int) {
	for _, p := range pages {
		bytes += p.weight()
	}
	return bytes
}

// oldest returns when the oldest content of the pages was first written.
func (pages pageGroup) oldest() time.Time {
	return slices.MinFunc(pages, func(a, b storedPage) int { return a.since.Compare(b.since) }).since
}

func (pages pageGroup) isOld(now time.Time) bool { return now.Sub(pages.oldest()) >= maxAge }

func (pages pageGroup) items() []writer.Item {
	items := make([]writer.Item, len(pages))
	for i, p := range pages {
		items[i] = p.item
	}
	return items
}

func (pages pageGroup) contents() []aggregator.Page {
	contents := make([]aggregator.Page, len(pages))
	for i, p := range pages {
		contents[i] = p.Page
	}
	return contents
}

// pageGroups is like pages, but yields them in groups. Only the last group of a
// section can weigh less than groupWeight.
func (s *Store) pageGroups(ctx context.Context, r writer.Range) iter.Seq2[pageGroup, error] {
	return func(yield func(pageGroup, error) bool) {
		var current pageGroup
		weight := 0
		for p, err := range s.pages(ctx, r) {
			if err != nil {
				yield(nil, err)
				return
			}
			sameSection := len(current) == 0 || p.Node == current[0].Node && p.section == current[0].section
			if !sameSection || weight >= groupWeight {
				if !yield(current, nil) {
					return
				}
				current, weight = nil, 0
			}
			current = append(current, p)
			weight += p.weight()
		}
		if len(current) > 0 {
			yield(current, nil)
		}
	}
}
