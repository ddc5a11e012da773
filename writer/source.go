package writer

import (
	"context"
	"iter"
	"sync"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// ScanSegments is like [Table.Scan], but reads so many segments of the table at
// once. Items come in no order. An error is the last thing yielded.
func (t *Table) ScanSegments(ctx context.Context, segments int) iter.Seq2[Item, error] {
	type result struct {
		item Item
		err  error
	}
	return func(yield func(Item, error) bool) {
		scanning, stop := context.WithCancel(ctx)
		var scans sync.WaitGroup
		defer scans.Wait()
		defer stop()
		results := make(chan result, 1024)
		for segment := range segments {
			scans.Go(func() {
				in := dynamodb.ScanInput{Segment: aws.Int32(int32(segment)), TotalSegments: aws.Int32(int32(segments))}
				for item, err := range t.scan(scanning, in) {
					select {
					case results <- result{item, err}:
					case <-scanning.Done():
						return
					}
				}
			})
		}
		go func() {
			scans.Wait()
			close(results)
		}()
		for r := range results {
			if !yield(r.item, r.err) || r.err != nil {
				return
			}
		}
		// A cancelled scan must not pass for a whole one.
		if err := ctx.Err(); err != nil {
			yield(Item{}, err)
		}
	}
}

// TTLAttribute asks DynamoDB which attribute makes the table's items expire. It
// returns "" if none does.
func (t *Table) TTLAttribute(ctx context.Context) (string, error) {
	var out *dynamodb.DescribeTimeToLiveOutput
	err := t.call(ctx, func(client *dynamodb.Client) (err error) {
		out, err = client.DescribeTimeToLive(ctx, &dynamodb.DescribeTimeToLiveInput{TableName: &t.name})
		return err
	})
	if err != nil || out.TimeToLiveDescription == nil {
		return "", err
	}
	switch out.TimeToLiveDescription.TimeToLiveStatus {
	case types.TimeToLiveStatusEnabled, types.TimeToLiveStatusEnabling:
		return aws.ToString(out.TimeToLiveDescription.AttributeName), nil
	}
	return "", nil
}
