package queues

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"
)

// Delete deletes as many of the messages as it can, and returns the first failure.
func Delete(ctx context.Context, client *sqs.Client, queueURL string, receiptHandles []string) error {
	var group errgroup.Group
	group.SetLimit(workers)
	for batch := range slices.Chunk(receiptHandles, batchSize) {
		group.Go(func() error {
			entries := make([]types.DeleteMessageBatchRequestEntry, len(batch))
			for i := range batch {
				entries[i].Id, entries[i].ReceiptHandle = new(strconv.Itoa(i)), &batch[i]
			}
			in := &sqs.DeleteMessageBatchInput{QueueUrl: &queueURL, Entries: entries}
			out, err := client.DeleteMessageBatch(ctx, in)
			if err == nil && len(out.Failed) > 0 {
				err = fmt.Errorf("deleting messages: %s", aws.ToString(out.Failed[0].Message))
			}
			return err
		})
	}
	return group.Wait()
}
