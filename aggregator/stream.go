package aggregator

import (
	"iter"
	"slices"
)

// Stream returns one device's chunks, of any kinds and in any order, as a stream
// for [Distinct].
func Stream(chunks []Chunk) iter.Seq2[Chunk, error] {
	return sortedStream(chunks, func(a, b Chunk) int { return a.Last.Compare(b.Last) })
}

// StreamBackward is [Stream] for [DistinctBackward].
func StreamBackward(chunks []Chunk) iter.Seq2[Chunk, error] {
	return sortedStream(chunks, func(a, b Chunk) int { return b.Last.Compare(a.Last) })
}

func sortedStream(chunks []Chunk, compare func(a, b Chunk) int) iter.Seq2[Chunk, error] {
	sorted := slices.SortedFunc(slices.Values(chunks), compare)
	return func(yield func(Chunk, error) bool) {
		for _, c := range sorted {
			c.Kind = Day // the kind that every chunk fits
			if !yield(c, nil) {
				return
			}
		}
	}
}
