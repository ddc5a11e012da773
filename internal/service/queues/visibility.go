package queues

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"golang.org/x/sync/errgroup"
)

const (
	batchSize = 10
	workers   = 32
)

// A VisibilityChange makes one message visible after a delay, in whole seconds.
type VisibilityChange struct {
	ReceiptHandle string
	After         time.Duration
}

// SetVisibility makes as many of the changes as it can, and returns the first failure.
func SetVisibility(ctx context.Context, client *sqs.Client, queueURL string, changes []VisibilityChange) error {
	var group errgroup.Group
	group.SetLimit(workers)
	for batch := range slices.Chunk(changes, batchSize) {
		group.Go(func() error {
			entries := make([]types.ChangeMessageVisibilityBatchRequestEntry, len(batch))
			for i, c := range batch {
				entries[i].Id, entries[i].ReceiptHandle = new(strconv.Itoa(i)), &c.ReceiptHandle
				entries[i].VisibilityTimeout = int32(c.After / time.Second)
			}
			out, err := client.ChangeMessageVisibilityBatch(ctx, &sqs.ChangeMessageVisibilityBatchInput{QueueUrl: &queueURL, Entries: entries})
			if err != nil {
				return err
			}
			for _, failed := range out.Failed {
				// One that is not in flight is visible already.
				if code := aws.ToString(failed.Code); !strings.HasSuffix(code, "MessageNotInflight") {
					return fmt.Errorf("changing visibility: %s: %s", code, aws.ToString(failed.Message))
				}
			}
			return nil
		})
	}
	return group.Wait()
}
