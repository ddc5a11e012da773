package queues

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/hotshard/hotshard/producer"
)

// Redrive sends the chosen letters back to their queues, each with its origin,
// and returns how many. A letter leaves the box only after its queue has it, and
// one that is sent twice counts once. queueURL finds a queue.
func (b Box) Redrive(ctx context.Context, sender *producer.Sender, queueURL func(Name) (string, error), chosen func(Letter) bool) (sent int, err error) {
	run := rand.Text()
	var refused error // about one letter, which need not stop the others
	err = b.Visit(ctx, func(letters []Letter) ([]bool, error) {
		done := make([]bool, len(letters))
		byQueue := map[Name][]int{}
		for i, l := range letters {
			if l.Origin.Redrive != run && chosen(l) {
				byQueue[l.Origin.Queue] = append(byQueue[l.Origin.Queue], i)
			}
		}
		var failure error
		for queue, indexes := range byQueue {
			url, err := queueURL(queue)
			if err != nil {
				return done, err
			}
			messages := make([]producer.Message, len(indexes))
			for n, i := range indexes {
				messages[n] = letters[i].again(run)
			}
			for n, err := range sender.Send(ctx, url, messages) {
				if err == nil {
					done[indexes[n]] = true
					sent++
					continue
				}
				err = fmt.Errorf("letter %s stays where it is: %w", letters[indexes[n]].ID, err)
				if errors.Is(err, producer.ErrRefused) {
					refused = cmp.Or(refused, err)
				} else {
					failure = cmp.Or(failure, err)
				}
			}
		}
		return done, failure
	})
	return sent, errors.Join(err, refused)
}

func (l Letter) again(run string) producer.Message {
	l.Origin.Redrive = run
	m := producer.Message{Body: l.Body, Attributes: map[string]string{OriginAttribute: l.Origin.attribute()}}
	if l.Origin.Queue == Fair {
		// By content, the queue would drop it as a repeat of its first sending.
		m.GroupID, m.DeduplicationID = l.Origin.Group, l.ID
	}
	return m
}
