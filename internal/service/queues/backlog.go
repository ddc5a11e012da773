package queues

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
)

const pollEvery = 250 * time.Millisecond

// Depth is how many messages a queue holds, as far as SQS knows.
type Depth struct{ Total, InFlight int }

// Measure reads a queue's depth.
func Measure(ctx context.Context, client *sqs.Client, url string) (d Depth, _ error) {
	const inFlight = types.QueueAttributeNameApproximateNumberOfMessagesNotVisible
	names := []types.QueueAttributeName{
		types.QueueAttributeNameApproximateNumberOfMessages, types.QueueAttributeNameApproximateNumberOfMessagesDelayed, inFlight,
	}
	out, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: &url, AttributeNames: names})
	if err != nil {
		return d, fmt.Errorf("reading queue %s, which must exist and needs sqs:GetQueueAttributes: %w", url, err)
	}
	for _, name := range names {
		n, _ := strconv.Atoi(out.Attributes[string(name)])
		if d.Total += n; name == inFlight {
			d.InFlight = n
		}
	}
	return d, nil
}

// WaitUntilEmpty returns once the queue is empty, and reports each depth on the way.
func WaitUntilEmpty(ctx context.Context, client *sqs.Client, url string, report func(total int)) error {
	ticks := time.NewTicker(pollEvery)
	defer ticks.Stop()
	for {
		depth, err := Measure(ctx, client, url)
		if err != nil || depth.Total == 0 {
			return err
		}
		report(depth.Total)
		select {
		case <-ticks.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
