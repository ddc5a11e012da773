package queue_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/queue"
)

func connect(t *testing.T, cfg queue.Config) (*sqs.Client, *queue.Queue) {
	t.Helper()
	s := model.New(model.Config{SQS: cfg})
	t.Cleanup(s.Close)
	return sqs.NewFromConfig(s.AWSConfig()), create(t, s.SQS, "q", queue.Settings{})
}

func batchOf(bodies ...string) *sqs.SendMessageBatchInput {
	in := &sqs.SendMessageBatchInput{QueueUrl: new("q"), Entries: []types.SendMessageBatchRequestEntry{}}
	for i, body := range bodies {
		in.Entries = append(in.Entries, types.SendMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), MessageBody: &body})
	}
	return in
}

func wantCode(t *testing.T, err error, code string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), code) {
		t.Errorf("got %.300v, want %s", err, code)
	}
}

func TestLongPollAndAttributes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, q := connect(t, queue.Config{})
		ctx, began := t.Context(), time.Now()
		text := func(s string) types.MessageAttributeValue {
			return types.MessageAttributeValue{DataType: new("String"), StringValue: &s}
		}
		_, err := client.SendMessage(ctx, &sqs.SendMessageInput{
			QueueUrl: new(q.URL()), MessageBody: new("héllo"), DelaySeconds: 25,
			MessageAttributes: map[string]types.MessageAttributeValue{"timestamp": {DataType: new("Number"), StringValue: new("1493147359900")}, "other": text("x")},
		})
		if err != nil {
			t.Fatal(err)
		}
		in := &sqs.ReceiveMessageInput{
			QueueUrl: new("https://elsewhere.invalid/1/q"), WaitTimeSeconds: 20, MessageAttributeNames: []string{"timestamp"},
			MessageSystemAttributeNames: []types.MessageSystemAttributeName{"SentTimestamp"},
		}
		var out *sqs.ReceiveMessageOutput
		for want, at := range []time.Duration{20 * time.Second, 25 * time.Second} {
			if out, err = client.ReceiveMessage(ctx, in); err != nil || len(out.Messages) != want || time.Since(began) != at {
				t.Fatalf("after %v: %+v, %v", time.Since(began), out, err)
			}
		}
		m := out.Messages[0]
		if *m.Body != "héllo" || len(m.Attributes) != 1 || m.Attributes["SentTimestamp"] != strconv.FormatInt(began.UnixMilli(), 10) ||
			*m.MD5OfMessageAttributes != "235c5c510d26fb653d073faed50ae77c" { // as moto computes it
			t.Errorf("got %+v with checksum %s", m, *m.MD5OfMessageAttributes)
		}

		_, err = client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{QueueUrl: in.QueueUrl, ReceiptHandle: m.ReceiptHandle})
		if err != nil || q.Usage().Visible != 1 {
			t.Errorf("visibility 0 gave %v, %+v", err, q.Usage())
		}
		_, err = client.ChangeMessageVisibility(ctx, &sqs.ChangeMessageVisibilityInput{QueueUrl: in.QueueUrl, ReceiptHandle: m.ReceiptHandle})
		if _, ok := errors.AsType[*types.MessageNotInflight](err); !ok {
			t.Errorf("got %v", err)
		}
		deleted, err := client.DeleteMessageBatch(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: in.QueueUrl, Entries: []types.DeleteMessageBatchRequestEntry{
			{Id: new("good"), ReceiptHandle: m.ReceiptHandle}, {Id: new("bad"), ReceiptHandle: new("x")},
		}})
		if err != nil || *deleted.Successful[0].Id != "good" || *deleted.Failed[0].Code != "ReceiptHandleIsInvalid" || q.Usage().Backlog() != 0 {
			t.Errorf("got %+v, %v", deleted, err)
		}
	})
}

func TestBatchLimitsAndBilling(t *testing.T) {
	client, q := connect(t, queue.Config{})
	half := strings.Repeat("x", queue.MaxMessageBytes/2)
	if _, err := client.SendMessageBatch(t.Context(), batchOf(half, half)); err != nil || q.Usage().Requests != 16 {
		t.Errorf("1 MB gave %v, %+v", err, q.Usage())
	}
	twice := batchOf("a", "b")
	twice.Entries[1].Id = twice.Entries[0].Id
	for code, in := range map[string]*sqs.SendMessageBatchInput{
		"BatchRequestTooLong":          batchOf(half, half, "x"),
		"TooManyEntriesInBatchRequest": batchOf(strings.Split("abcdefghijk", "")...),
		"EmptyBatchRequest":            batchOf(),
		"BatchEntryIdsNotDistinct":     twice,
	} {
		_, err := client.SendMessageBatch(t.Context(), in)
		wantCode(t, err, code)
	}
	out, err := client.SendMessageBatch(t.Context(), batchOf("a\x00", "\t\U0010ffff", "\uffff"))
	if err != nil || len(out.Successful) != 1 || len(out.Failed) != 2 || *out.Failed[0].Code != "InvalidMessageContents" || !out.Failed[0].SenderFault {
		t.Errorf("got %+v, %v", out, err)
	}
}

func TestRefusedMessages(t *testing.T) {
	s := queue.New(queue.Config{})
	standard, fifo := create(t, s, "q", queue.Settings{}), create(t, s, "q.fifo", queue.Settings{})
	attribute := func(name, value string) map[string]queue.Attribute {
		return map[string]queue.Attribute{name: {DataType: "String", StringValue: value}}
	}
	for _, tc := range []struct {
		q    *queue.Queue
		m    queue.Message
		want string
	}{
		{standard, queue.Message{}, "MessageBody"},
		{standard, queue.Message{Body: "\xff"}, "InvalidMessageContents"},
		{standard, queue.Message{Body: strings.Repeat("x", queue.MaxMessageBytes), Attributes: attribute("a", "b")}, "shorter"},
		{standard, queue.Message{Body: "x", Attributes: attribute("a", "")}, "non-empty"},
		{standard, queue.Message{Body: "x", Attributes: attribute("AWS.a", "b")}, "name"},
		{standard, queue.Message{Body: "x", DeduplicationID: "d"}, "queue type"},
		{fifo, queue.Message{Body: "x"}, "MessageGroupId"},
		{fifo, queue.Message{Body: "x", GroupID: "a b"}, "MessageGroupId"},
	} {
		_, err := tc.q.Send(tc.m)
		wantCode(t, err, tc.want)
	}
}

func TestManagingQueues(t *testing.T) {
	client, q := connect(t, queue.Config{InFlightLimit: 1})
	ctx := t.Context()
	if _, err := client.GetQueueUrl(ctx, &sqs.GetQueueUrlInput{QueueName: new("none")}); !errors.As(err, new(*types.QueueDoesNotExist)) {
		t.Errorf("got %v", err)
	}
	for code, attributes := range map[string]map[string]string{
		"QueueAlreadyExists":    {"VisibilityTimeout": "31"},
		"InvalidAttributeValue": {"MessageRetentionPeriod": "59"},
		"InvalidAttributeName":  {"KmsMasterKeyId": "k"},
		"InvalidParameterValue": {"FifoQueue": "true"},
	} {
		_, err := client.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: new("q"), Attributes: attributes})
		wantCode(t, err, code)
	}
	send(t, q, "a", "b", "c")
	take(t, q, 1, "a")
	_, err := client.ReceiveMessage(ctx, &sqs.ReceiveMessageInput{QueueUrl: new("q")})
	wantCode(t, err, "OverLimit")
	out, err := client.GetQueueAttributes(ctx, &sqs.GetQueueAttributesInput{QueueUrl: new("q"), AttributeNames: []types.QueueAttributeName{"All"}})
	if err != nil || out.Attributes["ApproximateNumberOfMessages"] != "2" || out.Attributes["ApproximateNumberOfMessagesNotVisible"] != "1" {
		t.Errorf("got %+v, %v", out, err)
	}
	if _, err := client.PurgeQueue(ctx, &sqs.PurgeQueueInput{QueueUrl: new("q")}); err != nil || q.Usage().Backlog() != 0 {
		t.Errorf("purge gave %v, %+v", err, q.Usage())
	}
	_, err = client.PurgeQueue(ctx, &sqs.PurgeQueueInput{QueueUrl: new("q")})
	wantCode(t, err, "PurgeQueueInProgress")
}
