package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/loadgen/internal/traffic"
	"github.com/hotshard/hotshard/sandbox/stack"
	"github.com/hotshard/hotshard/telemetry"
)

// withFolder calls fn with an empty table of its own, whose fold function has run once.
func (r *rig) withFolder(fn func(r *rig, folder function)) {
	own := newRig(r.dir)
	defer own.close()
	folder := own.startFunction(stack.FoldFunction)
	folder.fold()
	fn(own, folder)
}

// fold has the fold function do one run, in which it must keep up.
func (f function) fold() (usage, telemetry.FoldResult) {
	var reply []byte
	u := f.measure(func() { reply = must(f.Invoke(context.Background(), []byte("{}"))) })
	var folded telemetry.FoldResult
	check(json.Unmarshal(reply, &folded))
	if !folded.KeptUp {
		check(errors.New("the folder did not keep up"))
	}
	return u, folded
}

// seedFleet stores a fleet's traffic as the ingest functions would, in batches of
// one size that each take a random share of what is sent.
func (r *rig) seedFleet(t *traffic.Traffic, perBatch int) {
	store := r.store()
	var group errgroup.Group
	group.SetLimit(16)
	write := func(batch []event.Event) {
		group.Go(func() error {
			_, err := store.Write(context.Background(), batch)
			return err
		})
	}
	batches := make([][]event.Event, r.ingestMapping().MaxConcurrency)
	for i := range t.InOrder() {
		batch := &batches[r.random.IntN(len(batches))]
		*batch = append(*batch, t.Event(i))
		if len(*batch) == perBatch {
			write(*batch)
			*batch = nil
		}
	}
	for _, batch := range batches {
		write(batch)
	}
	check(group.Wait())
}

// folding gives the fold function a minute of 100,000 events a second.
func folding(r *rig) table {
	const (
		rate     = 100_000
		perBatch = 6000 // what 6 MB hold of single events
	)
	out := newUsageTable("A run of the folder, after 6 million events")
	for _, devices := range []int{50_000, 3_000_000} {
		r.withFolder(func(r *rig, folder function) {
			group := traffic.Group{Name: "sensor", Devices: devices, Every: time.Duration(devices) * time.Second / rate}
			t := groupTraffic(group, 60*rate)
			r.seedFleet(t, perBatch)
			u, folded := folder.fold()
			if folded.Readings < t.Len() {
				check(fmt.Errorf("%d of %d readings were folded", folded.Readings, t.Len()))
			}
			out.addUsage(fmt.Sprintf("%d devices, every %v", devices, group.Every), u)
		})
	}
	return out
}
