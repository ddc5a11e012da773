package function

import (
	"context"
	"log/slog"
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
	for _, metric := range metrics {
		d.Metrics = append(d.Metrics, definition{metric.name, "Count"})
		attrs = append(attrs, slog.Float64(metric.name, metric.value))
	}
	attrs = append(attrs, slog.Group("_aws", "Timestamp", time.Now().UnixMilli(), "CloudWatchMetrics", []directive{d}))
	m.log.LogAttrs(ctx, slog.LevelInfo, message, attrs...)
}
