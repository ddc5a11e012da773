package aggregator

import (
	"slices"
	"strconv"
	"testing"

	"github.com/hotshard/hotshard/event"
)

func TestACrowdedInstantReadsBackInOrderAndOnce(t *testing.T) {
	const n = crowdBatch/(valuesPerReading+8) + 1000
	events := make([]event.Event, n)
	for i := range events {
		events[i] = reading(1, "a", strconv.Itoa(i), "b", "0", "c", "0", "d", "0", "e", "0", "f", "0", "g", "0", "h",
			"0")
		events[i].Order = i
	}
	events = slices.Concat([]event.Event{reading(0)}, events, []event.Event{reading(2)})
	repeats := slices.Clone(events[5:500])
	for i := range repeats {
		repeats[i].Order = 0
	}
	chunks, _ := Aggregate(events, Options{})
	more, _ := Aggregate(repeats, Options{})
	chunks = append(chunks, more...)

	backward := collect(t, DistinctBackward(StreamBackward(chunks)))
	slices.Reverse(backward)
	for _, got := range [][]event.Event{collect(t, Distinct(Stream(chunks))), backward} {
		if !slices.EqualFunc(got, events,
			func(a, b event.Event) bool { return a.Order == b.Order && slices.Equal(a.Values, b.Values) }) {
			t.Errorf("got %d readings, which are not the %d written", len(got), len(events))
		}
	}
}
