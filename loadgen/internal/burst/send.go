package burst

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"golang.org/x/sync/errgroup"

	"github.com/hotshard/hotshard/loadgen/internal/bench"
	"github.com/hotshard/hotshard/loadgen/internal/traffic"
	"github.com/hotshard/hotshard/producer"
	"github.com/hotshard/hotshard/telemetry"
)

// A feed is the traffic of one run, and the record of what has been sent.
type feed struct {
	*traffic.Traffic
	check *traffic.Checker
	sent  atomic.Int64
	// lag is the furthest that sending fell behind its schedule.
	lag time.Duration
}

func newFeed(fleet traffic.Fleet, o Options, mark string) *feed {
	t := traffic.New(traffic.Config{Fleet: fleet, Seed: o.Seed, Duration: o.Duration, Mark: mark})
	t.Start = bench.NextSecond()
	return &feed{Traffic: t, check: traffic.NewChecker(t)}
}

// An outlet takes events to a queue. close waits until the queue has them all.
type outlet struct {
	send  func(ctx context.Context, lot []int) error
	close func(ctx context.Context) error
}

// play sends every event when it is due. It never waits for storage, so a slow
// strategy gets a backlog and not less traffic.
func (f *feed) play(ctx context.Context, to outlet) (err error) {
	for due, lot := range f.Ticks() {
		if err = bench.Sleep(ctx, time.Until(f.Start.Add(due))); err != nil {
			break
		}
		f.check.Sent(lot...)
		if err = to.send(ctx, lot); err != nil {
			break
		}
		f.sent.Add(int64(len(lot)))
		f.lag = max(f.lag, time.Since(f.Start)-due)
	}
	if closing := to.close(ctx); err == nil {
		err = closing
	}
	if err != nil {
		return fmt.Errorf("sending: %w", err)
	}
	return nil
}

// singly returns an outlet that sends each event by itself.
func (f *feed) singly(sendOne func(body string) error) outlet {
	send := func(_ context.Context, lot []int) error {
		for _, i := range lot {
			if err := sendOne(f.Body(i)); err != nil {
				return err
			}
		}
		return nil
	}
	return outlet{send, func(context.Context) error { return nil }}
}

// packed returns an outlet that puts many events in a message.
func (f *feed) packed(awsConfig aws.Config, queueURL string) (outlet, error) {
	p, err := producer.New(awsConfig, producer.Config{TelemetryQueueURL: queueURL})
	if err != nil {
		return outlet{}, err
	}
	send := func(ctx context.Context, lot []int) error {
		for _, i := range lot {
			if err := p.Send(ctx, f.Event(i)); err != nil {
				return err
			}
		}
		return nil
	}
	return outlet{send, p.Close}, nil
}

// readers is how many devices are read back, or deleted, at once.
const readers = 32

// eachDevice calls fn for every device that has sent anything, until one call fails.
func (f *feed) eachDevice(ctx context.Context, o Options, status bench.Status, fn func(context.Context, traffic.Device) error) error {
	var next atomic.Int64
	devices := f.Devices()
	defer o.Watch(func() bench.Status {
		status.Done, status.Total = min(int(next.Load()), len(devices)), len(devices)
		return status
	})()
	group, ctx := errgroup.WithContext(ctx)
	for range readers {
		group.Go(func() error {
			for n := int(next.Add(1)); n <= len(devices); n = int(next.Add(1)) {
				if d := devices[n-1]; f.check.HasSent(d) {
					if err := fn(ctx, d); err != nil {
						return fmt.Errorf("%s %s: %w", status.Stage, d.ID, err)
					}
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// readBack queries every device as a user would, and gives each reading to the checker.
func (f *feed) readBack(ctx context.Context, o Options, strategy string, store *telemetry.Store) error {
	status := bench.Status{Strategy: strategy, Stage: "reading back", Detail: "devices"}
	return f.eachDevice(ctx, o, status, func(ctx context.Context, d traffic.Device) error {
		for e, err := range store.Query(ctx, d.ID, telemetry.Range{}) {
			if err != nil {
				return err
			}
			f.check.Reading(e)
		}
		return nil
	})
}
