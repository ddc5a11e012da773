package writer

import (
	"context"
	"iter"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// A Position is how far a scan has come: a key of the table, with its prefix. The
// zero value is both the start and the end.
type Position struct{ Partition, Sort string }

// A ScanPage is the items of one reply, and the position after them.
type ScanPage struct {
	Items []Item
	Next  Position
}

// ScanFrom is like [Table.Scan], but can go on where another process left off.
func (t *Table) ScanFrom(ctx context.Context, from Position) iter.Seq2[ScanPage, error] {
	return func(yield func(ScanPage, error) bool) {
		var reached Position
		fetch := func(client *dynamodb.Client, previous page) (page, error) {
			in := &dynamodb.ScanInput{
				TableName: &t.name, ConsistentRead: aws.Bool(true), ExclusiveStartKey: previous.next,
				ReturnConsumedCapacity: types.ReturnConsumedCapacityTotal,
			}
			if previous.next == nil && from != (Position{}) {
				in.ExclusiveStartKey = Attrs{t.schema.PartitionKey: Text(from.Partition), t.schema.SortKey: Text(from.Sort)}
			}
			out, err := client.Scan(ctx, in)
			if err != nil {
				return page{}, err
			}
			last := Item{Attrs: out.LastEvaluatedKey}
			reached.Partition, _ = last.Text(t.schema.PartitionKey)
			reached.Sort, _ = last.Text(t.schema.SortKey)
			return page{out.Items, out.LastEvaluatedKey, out.ConsumedCapacity}, nil
		}
		for items, err := range t.pages(ctx, fetch) {
			if !yield(ScanPage{items, reached}, err) {
				return
			}
		}
	}
}
