package main

import (
	"context"
	"fmt"
	"iter"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hotshard/hotshard/sandbox/stack"
)

var anySchema = map[string]string{"SCHEMA": "any"}

// perEvent gives each function the same batches, after one to warm it, and
// returns its median usage for an event.
func perEvent(runs int, next func(run int) batch, functions ...function) []usage {
	batches := make([]batch, runs+1)
	for i := range batches {
		batches[i] = next(i)
	}
	var jobs []func(int) usage
	for _, f := range functions {
		defer f.Close()
		f.consume(batches[0].payload)
		jobs = append(jobs, func(run int) usage {
			b := batches[run+1]
			u := f.consume(b.payload)
			u.processor, u.writeUnits = u.processor/float64(b.events), u.writeUnits/float64(b.events)
			return u
		})
	}
	return medians(runs, jobs...)
}

// stored checks that hotshard did the work that was timed.
func (r *rig) stored(want int) {
	n := 0
	for _, err := range r.store().Export(context.Background()) {
		check(err)
		n++
	}
	expect("readings stored", n, want)
}

func ingest(r *rig, out *report) {
	events := 0
	u := perEvent(9, func(run int) batch {
		b := fill(rollout(run, fourNumbers))
		events += b.events
		return b
	}, r.hotshard(stack.IngestFunction), r.baseline("handler", nil), r.baseline("handler", map[string]string{"WRITE": "put"}),
		r.baseline("handler", map[string]string{"GOMAXPROCS": "1", "GOGC": "300"}))
	r.stored(events)
	const path = "Ingest of a full rollout batch, "
	out.less(path+"processor time an event: the usual handler", micros, u[0].processor, u[1].processor, 3)
	out.less("The same: one `PutItem` each", micros, u[0].processor, u[2].processor, 10)
	out.less("The same: the usual handler, with hotshard's runtime settings", micros, u[0].processor, u[3].processor, 0)
	out.less(path+"write units an event", plain, u[0].writeUnits, u[1].writeUnits, 0)
}

func shapes(r *rig, out *report) {
	for _, s := range []struct {
		name  string
		shape shape
		each  int
	}{{"nested events", nested, 1}, {"events of 100 numbers", wide(100), 1}, {"events of 1 KB of text", text, 1}, {"messages of 500 events", fourNumbers, 500}} {
		u := perEvent(3, func(run int) batch { return fill(packed(rollout(run, s.shape), s.each)) },
			r.hotshard(stack.IngestFunction), r.baseline("handler", anySchema))
		out.less("Ingest of "+s.name+", processor time an event", micros, u[0].processor, u[1].processor, 0)
	}
}

// recordings sends the user's files one after another, one line a message.
func recordings(r *rig, out *report) {
	dir := os.Getenv("HOTSHARD_SPEED_DATA")
	if dir == "" {
		return
	}
	var lines []string
	for _, name := range must(filepath.Glob(filepath.Join(dir, "*.jsonl"))) {
		lines = append(lines, strings.Split(strings.TrimSpace(string(must(os.ReadFile(name)))), "\n")...)
	}
	var batches []batch
	for rest := lines; len(rest) > 0; {
		b := fill(slices.Values(rest))
		batches, rest = append(batches, b), rest[b.messages:]
	}
	if len(batches) == 0 {
		check(fmt.Errorf("%s has no .jsonl file", dir))
	}
	all := func(f function) func(int) usage {
		return func(int) (total usage) {
			for _, b := range batches {
				u := f.consume(b.payload)
				total.processor += u.processor / float64(len(lines))
				total.writeUnits += u.writeUnits / float64(len(lines))
			}
			return total
		}
	}
	u := medians(3, all(r.hotshard(stack.IngestFunction)), all(r.baseline("handler", anySchema)))
	path := fmt.Sprintf("Ingest of %d recorded events, ", len(lines))
	out.less(path+"processor time an event", micros, u[0].processor, u[1].processor, 0)
	out.less(path+"write units an event", plain, u[0].writeUnits, u[1].writeUnits, 0)
}

func coldStart(r *rig, out *report) {
	b := fill(fleet("cold", 1, 1, time.Second, fourNumbers))
	cold := func(start func() function) func(int) usage {
		return func(int) usage {
			began := time.Now()
			f := start()
			defer f.Close()
			must(f.Invoke(context.Background(), b.payload))
			return usage{elapsed: time.Since(began).Seconds(), processor: processorTime(f.PID())}
		}
	}
	u := medians(101, cold(func() function { return r.hotshard(stack.IngestFunction) }), cold(func() function { return r.baseline("bare", nil) }))
	r.stored(1)
	out.within("Cold start to the first reply, elapsed: a bare handler", millis, u[0].elapsed, u[1].elapsed, 1.3)
	out.within("The same, processor time", millis, u[0].processor, u[1].processor, 1.3)
}

func functionMemory(r *rig, out *report) {
	const many = math.MaxInt
	for _, s := range []struct {
		name   string
		bodies iter.Seq[string]
	}{
		{"one event a message", rollout(0, fourNumbers)},
		{"packed tiny events of 300 devices", packed(fleet("a", 300, many, time.Second, tiny), 1000)},
		{"packed tiny events, each of another device", packed(fleet("b", many, many, time.Second, tiny), 1000)},
		{"events of 1,000 numbers", rollout(0, wide(1000))},
		{"events of 1 KB of text", rollout(0, text)},
		{"events with 200 names of 240 bytes when flattened", rollout(0, longPaths)},
	} {
		f, b := r.hotshard(stack.IngestFunction), fill(s.bodies)
		out.took("Function, 6 MB batches: "+s.name, medians(3, func(int) usage { return f.consume(b.payload) })[0], 128)
		f.Close()
	}
}
