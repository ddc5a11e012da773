package main

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hotshard/hotshard/cmd/hotshard/internal/olditem"
	"github.com/hotshard/hotshard/cmd/hotshard/internal/output"
	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/writer"
)

func importCommand(s *session) *cobra.Command {
	var drop []string
	cmd := &cobra.Command{
		Use:   "import TABLE",
		Short: "Copy in a table that has one item for each event",
		Long: `Scans TABLE and stores each item as a reading. Its attributes are read as the members of
a message would be. TABLE is not changed, and running this again counts nothing twice.`,
		Example: `  hotshard import --stack prod DeviceEvents --drop ttl
  hotshard import --stack prod Readings --device-field PK --time-field SK`,
		Args: cobra.ExactArgs(1),
		RunE: s.run(func(ctx context.Context, c call) error {
			name := c.args[0]
			if name == c.Settings(app.TelemetryTable) {
				return wrongCall("%q is hotshard's own telemetry table; name the table to copy from", name)
			}
			config, err := c.Settings.EventConfig()
			if err != nil {
				return err
			}
			parser, err := event.NewParser(config)
			if err != nil {
				return wrongCall("%w", err)
			}
			source, err := c.Writer.Table(name, writer.Schema{})
			if err != nil {
				return wrongCall("%w", err)
			}
			l, err := newLoad(ctx, c, true)
			if err != nil {
				return err
			}
			dropped := olditem.NewDrop(drop)
			events := olditem.Events(source.On(writer.Read).Scan(ctx), parser, dropped)
			err = l.take(ctx, name, events, func(err error) bool { return errors.Is(err, olditem.ErrItem) })
			for path, found := range dropped {
				if !found && err == nil {
					output.Notef("No item has the attribute %q that --drop names.", path)
				}
			}
			return l.finish(ctx, err)
		}),
	}
	cmd.Flags().StringSliceVar(&drop, "drop", nil, "leave out this `FIELD`, such as a TTL or an index key; may be repeated")
	return s.uses(cmd, slices.Concat([]app.Setting{app.TelemetryTable}, eventSettings, writeSettings)...)
}
