package queues

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/hotshard/hotshard/ledger"
)

const (
	sqsBatch = 10
	// noReason stands in for the reason of a letter that no function sent.
	noReason = "none attached: SQS moved it here after too many deliveries, as when it kills the function " +
		"(see the log), or it is the IoT rule's error report"
)

// A Box is one dead-letter queue.
type Box struct {
	Client *sqs.Client
	URL    string
	// Source is the queue whose redrive policy fills it, if that is known.
	Source Name
}

// receive takes up to ten letters, and hides them for so long.
func (b Box) receive(ctx context.Context, hide time.Duration) ([]types.Message, error) {
	out, err := b.Client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{
		QueueUrl:                    &b.URL,
		MaxNumberOfMessages:         sqsBatch,
		VisibilityTimeout:           int32(hide / time.Second),
		WaitTimeSeconds:             1, // a short poll asks only some of SQS's servers
		MessageAttributeNames:       []string{ReasonAttribute, OriginAttribute},
		MessageSystemAttributeNames: []types.MessageSystemAttributeName{types.MessageSystemAttributeNameAll},
	})
	if err != nil {
		return nil, err
	}
	return out.Messages, nil
}

func (b Box) letter(m types.Message) Letter {
	first := FirstOrigin(aws.ToString(m.MessageId), m.Attributes["SentTimestamp"], m.Attributes["MessageGroupId"])
	l := Letter{
		ID:     first.ID,
		Reason: cmp.Or(aws.ToString(m.MessageAttributes[ReasonAttribute].StringValue), noReason),
		Origin: ParseOrigin(aws.ToString(m.MessageAttributes[OriginAttribute].StringValue), first),
	}
	l.Body = l.Origin.Decode(aws.ToString(m.Body))
	if l.Origin.Queue = cmp.Or(l.Origin.Queue, b.Source); l.Origin.Queue == "" {
		l.Origin.Queue = Telemetry
		if slices.ContainsFunc(ledger.Parse([]byte(l.Body)), func(e ledger.Entry) bool { return e.Err == nil }) {
			l.Origin.Queue = Ledger
		}
	}
	return l
}

// remove deletes the letters that are done, and forgets their handles.
func (b Box) remove(ctx context.Context, letters []Letter, done []bool, kept map[string]*string) error {
	var entries []types.DeleteMessageBatchRequestEntry
	for i, done := range done {
		if done {
			entries = append(entries, types.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: kept[letters[i].ID]})
		}
	}
	if len(entries) == 0 {
		return nil
	}
	out, err := b.Client.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: &b.URL, Entries: entries})
	if err != nil {
		return err
	}
	for _, deleted := range out.Successful {
		if i, err := strconv.Atoi(aws.ToString(deleted.Id)); err == nil && i < len(letters) {
			delete(kept, letters[i].ID)
		}
	}
	if len(out.Failed) > 0 {
		return fmt.Errorf("%d letters could not be removed; run this again: %s", len(out.Failed), aws.ToString(out.Failed[0].Message))
	}
	return nil
}

func (b Box) reveal(ctx context.Context, kept map[string]*string) error {
	var changes []VisibilityChange
	for _, handle := range kept {
		changes = append(changes, VisibilityChange{ReceiptHandle: *handle})
	}
	return SetVisibility(ctx, b.Client, b.URL, changes)
}
