package main

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hotshard/hotshard/cmd/hotshard/internal/eventfile"
	"github.com/hotshard/hotshard/cmd/hotshard/internal/output"
	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/internal/service/app"
)

type sendFlags struct {
	file         eventfile.Options
	start        string
	timeUnit     durationFlag
	direct, wait bool
}

func sendCommand(s *session) *cobra.Command {
	var f sendFlags
	cmd := &cobra.Command{
		Use:   "send FILE...",
		Short: "Send readings from JSON, JSON Lines or CSV files",
		Long: `Sends each file's readings to the telemetry queue, or with --direct to the table. They
go to the stream if --telemetry-stream names it, or if no queue is set.
FILE - is standard input. A bad row is named with its line and cause, and the others
are sent. Sending a file again counts nothing twice. On AWS --wait takes over a minute,
because SQS's counts can be a minute old.`,
		Example: `  hotshard send --local readings.csv --wait
  hotshard send --stack prod --direct history/*.jsonl
  hotshard send --local log.csv --device pump-7 --date-order dmy --timezone Europe/Berlin
  hotshard send --local run.csv --device rig-1 --columns ts,x,y,z --start 2026-03-04T09:00:00Z`,
		Args: cobra.MinimumNArgs(1),
		RunE: s.run(f.send),
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.direct, "direct", false, "write to the table, and skip the queue")
	flags.BoolVar(&f.wait, "wait", false, "return once the queue is empty, so that a query sees everything")
	flags.StringVar(&f.file.Device, "device", "", "the device `ID` of rows that name none")
	flags.StringVar(&f.start, "start", "", "read the file's times as seconds after this `time`")
	flags.Var(&f.timeUnit, "time-unit", "with --start, what a time of 1 stands for (default 1s)")
	flags.StringVar(&f.file.DateField, "date-field", "", "the `column` of the date, when --time-field has the time of day")
	flags.StringVar(&f.file.MetricField, "metric-field", "", "in a file with a row for each value, the `column` of its name")
	flags.StringVar(&f.file.ValueField, "value-field", "", "with --metric-field, the `column` of the value")
	flags.StringSliceVar(&f.file.Columns, "columns", nil, "the column `names` of a CSV file with no header")
	flags.StringVar(&f.file.Encoding, "encoding", "", "the file's encoding, such as windows-1252 (default UTF-8, or by its byte-order mark)")
	flags.StringVar(&f.file.Decimal, "decimal", "", "the decimal mark, `point|comma`, where a file leaves it open")
	choice(cmd, false, &f.file.DateOrder, "date-order", "how to read a date such as 01/02/2026", "dmy", "mdy", "ymd")
	choice(cmd, false, &f.file.Format, "input-format", "by default told from the content", "json", "jsonl", "csv")
	targets := []app.Setting{app.TelemetryQueueURL, app.TelemetryStream, app.TelemetryTable}
	return s.uses(cmd, slices.Concat(targets, eventSettings, writeSettings)...)
}

func (f *sendFlags) send(ctx context.Context, c call) error {
	options, err := f.options(c)
	if err != nil {
		return err
	}
	var size int64
	for _, name := range c.args { // a misspelt name should not turn up halfway
		if name != "-" {
			info, err := os.Stat(name)
			if err != nil {
				return err
			}
			size += info.Size()
		}
	}
	l, err := newLoad(ctx, c, f.direct)
	if err != nil {
		return err
	}
	l.progress.Expect(size)
	for _, name := range c.args {
		if err = sendFile(ctx, l, name, options); err != nil {
			break
		}
	}
	err = l.finish(ctx, err)
	if f.wait && !f.direct && l.summary.Sent > 0 {
		if c.usesStream() {
			err = errors.Join(err, waitForStream(ctx, c))
		}
		err = errors.Join(err, waitUntilEmpty(ctx, c, 1, app.TelemetryQueueURL))
	}
	return err
}

func (f *sendFlags) options(c call) (eventfile.Options, error) {
	o := f.file
	config, err := c.Settings.EventConfig()
	if err != nil {
		return o, err
	}
	o.DeviceField, o.TimeField = config.DeviceField, config.TimeField
	o.EventsField, o.DropFields = config.EventsField, config.DropFields
	o.Location, o.TimeUnit = config.Location, f.timeUnit.Duration
	o.ExactFields = c.flags(app.DeviceField) != "" || c.flags(app.TimeField) != "" || o.DateField != ""
	if f.start != "" {
		// Not a time ago, which would make other readings of the same file each time.
		if o.Start, err = event.ParseTime(f.start, o.Location); err != nil || strings.HasPrefix(f.start, "-") {
			return o, wrongCall("--start is %.60q; it must be a fixed time, such as 2026-03-04T09:00:00Z", f.start)
		}
	}
	for _, setting := range writeSettings {
		if !f.direct && c.flags(setting) != "" {
			output.Notef("--%s has no effect without --direct: what goes through the queue gets the stack's setting.", setting)
		}
	}
	if err := o.Validate(); err != nil {
		return o, wrongCall("%w", err)
	}
	return o, nil
}

func sendFile(ctx context.Context, l *load, name string, options eventfile.Options) error {
	var in io.Reader
	if name == "-" {
		name, in = "standard input", interruptible(ctx, os.Stdin)
	} else {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		in = io.TeeReader(file, l.progress)
	}
	options.Note = func(text string) { output.Notef("%s: %s", name, text) }
	return l.take(ctx, name, eventfile.Read(in, options), func(err error) bool {
		_, isRow := errors.AsType[*eventfile.RowError](err)
		return isRow
	})
}

// interruptible returns a reader of from that fails once ctx ends, also while it waits.
func interruptible(ctx context.Context, from io.Reader) io.Reader {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(w, from)
		w.CloseWithError(err)
	}()
	return r
}
