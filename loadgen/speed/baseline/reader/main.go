// Command reader prints a device's readings from a table with one item an event,
// or their rollups, as JSON Lines. Its reads are consistent, as hotshard's are.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"log"
	"os"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/hotshard/hotshard/loadgen/speed/baseline"
)

func main() {
	table, device := flag.String("table", "", "the table"), flag.String("device", "", "the device")
	step := flag.Duration("step", 0, "print rollups over windows of this length")
	flag.Parse()
	out := bufio.NewWriterSize(os.Stdout, 64<<10)
	encoder := json.NewEncoder(out)
	emit := func(v any) { check(encoder.Encode(v)) }

	var w window
	for page := range pages(*table, *device) {
		for _, item := range page {
			var r baseline.Reading
			check(attributevalue.UnmarshalMap(item, &r))
			millis, err := strconv.ParseInt(item["sk"].(*types.AttributeValueMemberS).Value, 10, 64)
			check(err)
			if r.Time = millis; *step == 0 {
				emit(r)
				continue
			}
			if start := millis - millis%step.Milliseconds(); start != w.Start {
				if w.Count > 0 {
					emit(w)
				}
				w = window{Start: start}
			}
			w.add(r)
		}
	}
	if w.Count > 0 {
		emit(w)
	}
	check(out.Flush())
}

// pages fetches each page while the one before it is printed.
func pages(table, device string) <-chan []map[string]types.AttributeValue {
	cfg, err := config.LoadDefaultConfig(context.Background())
	check(err)
	paginator := dynamodb.NewQueryPaginator(dynamodb.NewFromConfig(cfg), &dynamodb.QueryInput{
		TableName: &table, ConsistentRead: aws.Bool(true), KeyConditionExpression: aws.String("pk = :pk"),
		ExpressionAttributeValues: map[string]types.AttributeValue{":pk": &types.AttributeValueMemberS{Value: device}},
	})
	fetched := make(chan []map[string]types.AttributeValue)
	go func() {
		defer close(fetched)
		for paginator.HasMorePages() {
			page, err := paginator.NextPage(context.Background())
			check(err)
			fetched <- page.Items
		}
	}()
	return fetched
}

type window struct {
	Start, Count int64
	Fields       [4]struct{ Min, Max, Sum, Mean, Last float64 }
}

func (w *window) add(r baseline.Reading) {
	w.Count++
	for i, v := range [...]float64{r.Temp, r.Humidity, r.Battery, r.RSSI} {
		f := &w.Fields[i]
		if w.Count == 1 {
			f.Min, f.Max = v, v
		}
		f.Min, f.Max, f.Sum, f.Last = min(f.Min, v), max(f.Max, v), f.Sum+v, v
		f.Mean = f.Sum / float64(w.Count)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
