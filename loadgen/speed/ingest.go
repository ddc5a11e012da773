package main

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hotshard/hotshard/loadgen/internal/traffic"
	"github.com/hotshard/hotshard/sandbox/stack"
)

// ingest compares the ingest function with the usual handler, for each event.
func ingest(r *rig) table {
	out := newTable("For each event", "hotshard", "Usual handler", "Ratio",
		"hotshard's write units", "Handler's write units")
	add := func(name string, ours, usual usage) {
		out.add(name, micros(ours.processor), micros(usual.processor), ratio(usual.processor, ours.processor),
			number(ours.writeUnits), number(usual.writeUnits))
	}
	inputs := []struct {
		name       string
		shape      traffic.Shape
		perMessage int
	}{
		{"Rollout", nil, 1},
		{"Rollout, nested values", traffic.Nested, 1},
		{"Rollout, 100 numbers", traffic.Numbers(100), 1},
		{"Rollout, 1 KB of text", traffic.LogText, 1},
	}
	const runs = 5
	windows, sent := 0, 0
	for _, input := range inputs {
		batches := make([]batch, 1+runs)
		for i := range batches {
			batches[i] = r.firstBatch(packed(r.rollout(windows, input.shape), input.perMessage))
			windows++
			sent += batches[i].events
		}
		ours, usual := r.compareIngest(runs, batches[0], func(run int) []batch { return batches[1+run : 2+run] })
		if usual.writeUnits < 1 {
			check(fmt.Errorf("%s: the usual handler did not store every event", input.name))
		}
		add(input.name, ours, usual)
	}
	r.expectStored(sent)

	if dir := os.Getenv("HOTSHARD_SPEED_DATA"); dir != "" {
		lines := recordedEvents(dir)
		batches := slices.Collect(r.batches(slices.Values(lines)))
		ours, usual := r.compareIngest(3, batches[0], func(int) []batch { return batches })
		add(fmt.Sprint(len(lines), " recorded events"), ours, usual)
	}
	return out
}

// compareIngest warms both functions with one batch, gives them the same batches
// in each run, and returns their median usage for an event.
func (r *rig) compareIngest(runs int, warmUp batch, batchesOf func(run int) []batch) (ours, usual usage) {
	perEvent := func(f function) job {
		f.consume(warmUp)
		return func(run int) usage {
			var processor, writeUnits, events float64
			for _, b := range batchesOf(run) {
				u := f.consume(b)
				processor += u.processor
				writeUnits += u.writeUnits
				events += float64(b.events)
			}
			return usage{processor: processor / events, writeUnits: writeUnits / events}
		}
	}
	hotshard, handler := r.startIngest(), r.startUsualHandler()
	defer hotshard.Close()
	defer handler.Close()
	return medianInTurns(runs, perEvent(hotshard), perEvent(handler))
}

// recordedEvents returns the lines of a folder's .jsonl files, file after file.
func recordedEvents(dir string) (lines []string) {
	for _, path := range must(filepath.Glob(filepath.Join(dir, "*.jsonl"))) {
		content := strings.TrimSpace(string(must(os.ReadFile(path))))
		lines = append(lines, strings.Split(content, "\n")...)
	}
	if len(lines) == 0 {
		check(fmt.Errorf("HOTSHARD_SPEED_DATA: %s has no .jsonl file", dir))
	}
	return lines
}

// coldStart compares the time from starting a process to its reply for one event.
func coldStart(r *rig) table {
	one := r.firstBatch(bodies(groupTraffic(traffic.Group{Name: "cold", Devices: 1, Every: time.Second}, 1)))
	firstReply := func(start func() function) job {
		return func(int) usage {
			began := time.Now()
			f := start()
			defer f.Close()
			must(f.Invoke(context.Background(), one.payload))
			return usage{elapsed: time.Since(began).Seconds(), processor: processorTime(f.PID())}
		}
	}
	ours, usual := medianInTurns(101, firstReply(r.startIngest), firstReply(r.startUsualHandler))
	r.expectStored(1)

	out := newComparison("Cold start to the first reply", "Usual handler")
	out.addComparison("Elapsed", millis, ours.elapsed, usual.elapsed)
	out.addComparison("Processor", millis, ours.processor, usual.processor)
	return out
}

// functionMemory gives the ingest function the batches that take most memory.
func functionMemory(r *rig) table {
	const plenty = 200_000 // events, of which a batch holds fewer
	out := newUsageTable("A batch of 6 MB")
	for _, input := range []struct {
		name                string
		shape               traffic.Shape
		devices, perMessage int
	}{
		{"Four numbers an event", nil, 300, 1},
		{"1,000 numbers an event", traffic.Numbers(1000), 300, 1},
		{"1 KB of text an event", traffic.LogText, 300, 1},
		{"200 dotted names of 240 bytes an event", traffic.LongNames, 300, 1},
		{"One digit an event, packed", traffic.OneDigit, 300, 1000},
		{"The same, each event from another device", traffic.OneDigit, plenty, 1000},
	} {
		group := traffic.Group{Name: "d", Devices: input.devices, Every: time.Second, Shape: input.shape}
		full := r.firstBatch(packed(bodies(groupTraffic(group, plenty)), input.perMessage))
		f := r.startFunction(stack.IngestFunction)
		out.addUsage(input.name, median(3, func(int) usage { return f.consume(full) }))
		f.Close()
	}
	return out
}
