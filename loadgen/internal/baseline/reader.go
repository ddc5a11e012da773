package baseline

import (
	"context"
	"encoding/json"
	"io"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"golang.org/x/sync/errgroup"
)

// A Reader reads a device from a table that [Batched] wrote. Its reads are
// consistent, as hotshard's are.
type Reader struct {
	AWS           aws.Config
	Table, Device string
}

// A gaugeReading is the four numbers that loadgen's devices report. A team
// knows its schema, and a struct is faster than a map.
type gaugeReading struct {
	Device       string  `json:"deviceId" dynamodbav:"pk"`
	Micros       int64   `json:"ts" dynamodbav:"-"`
	BatteryVolts float64 `json:"batteryVolts" dynamodbav:"batteryVolts"`
	Humidity     float64 `json:"humidity" dynamodbav:"humidity"`
	RSSI         float64 `json:"rssi" dynamodbav:"rssi"`
	Temperature  float64 `json:"temperature" dynamodbav:"temperature"`
}

// PrintReadings writes a line of JSON for each reading, oldest first.
func (r Reader) PrintReadings(ctx context.Context, w io.Writer) error {
	encoder := json.NewEncoder(w)
	return r.each(ctx, func(g gaugeReading) error { return encoder.Encode(g) })
}

// PrintRollups writes a line of JSON for each step that has readings.
func (r Reader) PrintRollups(ctx context.Context, w io.Writer, step time.Duration) error {
	encoder := json.NewEncoder(w)
	var current rollup
	flush := func() error {
		if current.Count == 0 {
			return nil
		}
		return encoder.Encode(current)
	}
	err := r.each(ctx, func(g gaugeReading) error {
		start := g.Micros - g.Micros%step.Microseconds()
		if start != current.Start {
			if err := flush(); err != nil {
				return err
			}
			current = rollup{Start: start}
		}
		current.add(g)
		return nil
	})
	if err != nil {
		return err
	}
	return flush()
}

// each calls use with every reading, while it fetches the next page.
func (r Reader) each(ctx context.Context, use func(gaugeReading) error) error {
	group, ctx := errgroup.WithContext(ctx)
	pages := make(chan []attributes)
	group.Go(func() error {
		defer close(pages)
		return r.fetch(ctx, pages)
	})
	group.Go(func() error {
		for page := range pages {
			for _, item := range page {
				g, err := gaugesOf(item)
				if err != nil {
					return err
				}
				if err := use(g); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return group.Wait()
}

func (r Reader) fetch(ctx context.Context, pages chan<- []attributes) error {
	paginator := dynamodb.NewQueryPaginator(dynamodb.NewFromConfig(r.AWS), &dynamodb.QueryInput{
		TableName: &r.Table, ConsistentRead: new(true),
		KeyConditionExpression: new("pk = :pk"), ExpressionAttributeValues: attributes{":pk": text(r.Device)},
	})
	for paginator.HasMorePages() {
		page, err := paginator.NextPage(ctx)
		if err != nil {
			return err
		}
		select {
		case pages <- page.Items:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func gaugesOf(item attributes) (g gaugeReading, err error) {
	if err := attributevalue.UnmarshalMap(item, &g); err != nil {
		return g, err
	}
	g.Micros, err = strconv.ParseInt(textOf(item["sk"]), 10, 64)
	return g, err
}

// A rollup sums up the readings of one step, in floating point.
type rollup struct {
	Start, Count int64
	Fields       [4]struct{ Min, Max, Sum, Mean, Last float64 }
}

func (r *rollup) add(g gaugeReading) {
	r.Count++
	for i, v := range [...]float64{g.BatteryVolts, g.Humidity, g.RSSI, g.Temperature} {
		f := &r.Fields[i]
		if r.Count == 1 {
			f.Min, f.Max = v, v
		}
		f.Min, f.Max = min(f.Min, v), max(f.Max, v)
		f.Sum += v
		f.Mean = f.Sum / float64(r.Count)
		f.Last = v
	}
}
