package queue

import "context"

type outgoing struct {
	MessageBody       string
	MessageAttributes map[string]Attribute
	GroupID           string `json:"MessageGroupId"`
	DeduplicationID   string `json:"MessageDeduplicationId"`
	DelaySeconds      int
}

func (o outgoing) message() *Message {
	return &Message{o.MessageBody, o.MessageAttributes, o.GroupID, o.DeduplicationID, seconds(o.DelaySeconds)}
}

type sendOutput struct {
	MessageID              string `json:"MessageId"`
	MD5OfMessageBody       string
	MD5OfMessageAttributes string `json:",omitempty"`
	SequenceNumber         string `json:",omitempty"`
}

func (o outgoing) sendTo(q *Queue) (sendOutput, error) {
	m := o.message()
	a, err := q.accept(*m)
	if err != nil {
		return sendOutput{}, err
	}
	out := sendOutput{MessageID: a.id, MD5OfMessageBody: m.BodyMD5(), MD5OfMessageAttributes: m.AttributesMD5()}
	if q.settings.FIFO {
		out.SequenceNumber = formatSequence(a.sequence)
	}
	return out, nil
}

type sendInput struct {
	address
	outgoing
}

func sendMessage(_ context.Context, q *Queue, in *sendInput) (sendOutput, error) {
	q.billPayload(in.message().Size())
	return in.sendTo(q)
}

type sendEntry struct {
	entryID
	outgoing
}

type sendResult struct {
	entryID
	sendOutput
}

func sendMessageBatch(_ context.Context, q *Queue, in *batchInput[sendEntry]) (batchOutput[sendResult], error) {
	var size int
	for _, e := range in.Entries {
		size += e.message().Size()
	}
	if size > MaxMessageBytes {
		return batchOutput[sendResult]{}, refuse("BatchRequestTooLong",
			"Batch requests cannot be longer than %d bytes. You have sent %d bytes.", MaxMessageBytes, size)
	}
	q.billPayload(size)
	return runBatch(q, in.Entries, func(e sendEntry) (sendResult, error) {
		out, err := e.sendTo(q)
		return sendResult{e.entryID, out}, err
	})
}
