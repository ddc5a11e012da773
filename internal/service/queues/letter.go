package queues

import (
	"context"
	"strings"

	"github.com/hotshard/hotshard/producer"
)

// maxReasonBytes keeps a reason from crowding out the text that it is about.
const maxReasonBytes = 1000

// A Letter is text that could not be used, as it came.
type Letter struct {
	// ID is its message id in the dead-letter queue.
	ID     string
	Reason string
	Origin Origin
	Body   string
}

// SetAside puts letters in a dead-letter queue, and returns an error for each.
func SetAside(ctx context.Context, sender *producer.Sender, url string, letters []Letter) []error {
	messages := make([]producer.Message, len(letters))
	for i, l := range letters {
		if len(l.Reason) > maxReasonBytes {
			l.Reason = strings.ToValidUTF8(l.Reason[:maxReasonBytes], "") + "…"
		}
		messages[i] = producer.Message{Body: l.Body, Attributes: map[string]string{
			ReasonAttribute: l.Reason,
			OriginAttribute: l.Origin.attribute(),
		}}
	}
	return sender.Send(ctx, url, messages)
}
