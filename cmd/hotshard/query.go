package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/hotshard/hotshard/cmd/hotshard/internal/output"
	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/telemetry"
)

func queryCommand(s *session) *cobra.Command {
	var (
		from, to string
		step     durationFlag
		r        telemetry.Range
	)
	cmd := &cobra.Command{
		Use:   "query DEVICE",
		Short: "Print a device's readings, oldest first, or their rollups",
		Example: `  hotshard query --local pump-7
  hotshard query --stack prod pump-7 --from -15m --step 1m
  hotshard query --stack prod pump-7 --from 2026-03-04T00:00:00Z --to 2026-03-05T00:00:00Z --format csv`,
		Args: cobra.ExactArgs(1),
		RunE: s.run(func(ctx context.Context, c call) error {
			store, err := c.Telemetry()
			if err != nil {
				return err
			}
			if r.From, err = c.time("from", from); err != nil {
				return err
			}
			if r.To, err = c.time("to", to); err != nil {
				return err
			}
			var n int
			if step.Duration > 0 {
				n, err = c.out.Rollups(store.Rollups(ctx, c.args[0], r, step.Duration))
			} else {
				n, err = c.out.Readings(store.Query(ctx, c.args[0], r))
			}
			if n == 0 && err == nil && c.out.Format() == output.Table {
				output.Notef("No readings of %q in that range. A message takes a few seconds to pass the queue.", c.args[0])
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&from, "from", "", "the first `time` to include: RFC 3339, an epoch number, or ago, as in -15m")
	cmd.Flags().StringVar(&to, "to", "", "the first `time` to leave out")
	cmd.Flags().Var(&step, "step", "print rollups over windows of this length, such as 1m")
	cmd.Flags().IntVar(&r.Limit, "limit", 0, "stop after so many rows")
	return s.uses(cmd, app.TelemetryTable, app.Timezone)
}

// latestAhead is how many devices latest asks about at once.
const latestAhead = 16

func latestCommand(s *session) *cobra.Command {
	return s.uses(&cobra.Command{
		Use:     "latest DEVICE...",
		Short:   "Print the newest reading of each device",
		Example: `  hotshard latest --local pump-7 pump-8`,
		Args:    cobra.MinimumNArgs(1),
		RunE: s.run(func(ctx context.Context, c call) error {
			store, err := c.Telemetry()
			if err != nil {
				return err
			}
			readings, errs := make([]event.Event, len(c.args)), make([]error, len(c.args))
			var group errgroup.Group
			group.SetLimit(latestAhead)
			for i, device := range c.args {
				group.Go(func() error {
					readings[i], errs[i] = store.Latest(ctx, device)
					return nil
				})
			}
			_ = group.Wait() // each device has its own error
			_, err = c.out.Readings(func(yield func(event.Event, error) bool) {
				for i, e := range readings {
					if errs[i] == nil && !yield(e, nil) {
						return
					}
				}
			})
			return errors.Join(append(errs, err)...)
		}),
	}, app.TelemetryTable)
}

func exportCommand(s *session) *cobra.Command {
	return s.uses(&cobra.Command{
		Use:   "export",
		Short: "Print every distinct reading of every device",
		Long:  `Prints devices in order of id, each oldest first. The output, also as CSV, is valid input for send.`,
		Example: `  hotshard export --stack prod > backup.jsonl
  hotshard export --local --format csv > readings.csv`,
		Args: cobra.NoArgs,
		RunE: s.run(func(ctx context.Context, c call) error {
			store, err := c.Telemetry()
			if err != nil {
				return err
			}
			damaged := 0
			n, err := c.out.Readings(func(yield func(event.Event, error) bool) {
				for e, err := range store.Export(ctx) {
					if telemetry.IsDamage(err) { // one item must not cost the whole backup
						output.Notef("%v", err)
						damaged++
					} else if !yield(e, err) {
						return
					}
				}
			})
			if err == nil && damaged > 0 {
				return fmt.Errorf("devices cut short at a damaged item: %d; the others are whole", damaged)
			}
			if err == nil && n == 0 {
				output.Notef("Table %q has no readings.", c.Settings(app.TelemetryTable))
			}
			return err
		}),
	}, app.TelemetryTable)
}
