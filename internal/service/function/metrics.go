package function

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hotshard/hotshard/writer"
)

// A metric is one count of an invocation.
type metric struct {
	name  string
	value float64
}

func count(name string, n int) metric { return metric{name, float64(n)} }

// A meter writes each invocation's one log line, in CloudWatch's embedded
// metric format. The only dimension is the function: each device would be billed
// as a metric of its own.
type meter struct {
	log      *slog.Logger
	function string
	writer   *writer.Writer

	mu       sync.Mutex
	reported writer.Cost
}

func (m *meter) emit(ctx context.Context, message string, metrics ...metric) {
	m.mu.Lock()
	cost := m.writer.Cost().Sub(m.reported)
	m.reported = m.reported.Add(cost)
	m.mu.Unlock()
	metrics = append(metrics, metric{"WriteUnits", cost.WriteUnits}, count("ThrottledWrites", cost.ThrottledWrites))

	type definition struct{ Name, Unit string }
	type directive struct {
		Namespace  string
		Dimensions [][]string
		Metrics    []definition
	}
	d := directive{Namespace: "hotshard", Dimensions: [][]string{{"FunctionName"}}}
	attrs := []slog.Attr{slog.String("FunctionName", m.function)}
	totals := map[string]float64{} // a batch that is done in groups counts each name several times
	for _, metric := range metrics {
		totals[metric.name] += metric.value
	}
	for _, name := range slices.Sorted(maps.Keys(totals)) {
		d.Metrics = append(d.Metrics, definition{name, "Count"})
		attrs = append(attrs, slog.Float64(name, totals[name]))
	}
	attrs = append(attrs, slog.Group("_aws", "Timestamp", time.Now().UnixMilli(), "CloudWatchMetrics", []directive{d}))
	m.log.LogAttrs(ctx, slog.LevelInfo, message, attrs...)
}
