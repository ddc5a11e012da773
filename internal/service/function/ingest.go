package function

import (
	"context"
	"errors"
	"log/slog"
	"sort"

	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/telemetry"
)

const (
	// maxShedLogs bounds the lines that one write logs about shedding.
	maxShedLogs = 20
	// maxNameBytes bounds the names of values in one write. Flattening repeats a
	// path for each of its members, so they can be many times a batch's size.
	maxNameBytes = 16 << 20
)

// ingest returns the work of the telemetry queue.
func ingest(a *app.App, log *slog.Logger) (func(context.Context, []record) []metric, error) {
	store, err := a.Telemetry()
	if err != nil {
		return nil, err
	}
	config, err := a.Settings.EventConfig()
	if err != nil {
		return nil, err
	}
	parser, err := event.NewParser(config)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, records []record) []metric {
		var readings, chunks, wrongClocks, shed int
		for len(records) > 0 {
			batch, ends := parse(parser, records)
			result, err := store.Write(ctx, batch.Events)
			if partial, ok := errors.AsType[*telemetry.WriteError](err); ok {
				for i, cause := range partial.Failed {
					records[sort.SearchInts(ends, i+1)].failure = cause
				}
			}
			readings, chunks = readings+result.Readings, chunks+result.Chunks
			wrongClocks, shed = wrongClocks+batch.WrongClocks, shed+logShed(ctx, log, result.Shed)
			records = records[len(ends):]
		}
		return []metric{
			count("Readings", readings), count("Chunks", chunks), count("WrongClocks", wrongClocks), count("ShedReadings", shed),
		}
	}, nil
}

// parse reads as many records as one write should take, which is nearly always
// all of them. It returns where the events of each end.
func parse(parser *event.Parser, records []record) (batch event.Batch, ends []int) {
	batch.Events, ends = make([]event.Event, 0, len(records)), make([]int, 0, len(records))
	for i, names := 0, 0; i < len(records) && names < maxNameBytes; i++ {
		r, start := &records[i], len(batch.Events)
		parser.Parse(r.origin().Message(r.Body), &batch)
		ends = append(ends, len(batch.Events))
		for _, reject := range batch.Rejects {
			r.reject(reject.Message, reject.Err)
		}
		batch.Rejects = batch.Rejects[:0]
		for _, e := range batch.Events[start:] {
			for _, v := range e.Values {
				names += len(v.Name)
			}
		}
	}
	return batch, ends
}

func logShed(ctx context.Context, log *slog.Logger, shed map[string]int) (total int) {
	logged := 0
	for device, n := range shed {
		total += n
		if logged++; logged <= maxShedLogs {
			log.WarnContext(ctx, "readings over the device's rate were dropped", "deviceId", device, "dropped", n, "devices", len(shed))
		}
	}
	return total
}
