package queues

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"

	"github.com/hotshard/hotshard/producer"
)

// A Choice picks letters.
type Choice interface {
	// Has reports whether l is one of them.
	Has(l Letter) bool
	// Complete reports whether all have been seen, so that a visit can end early.
	Complete() bool
}

// Delete discards the chosen letters, and returns how many.
func (b Boxes) Delete(ctx context.Context, chosen Choice) (deleted int, err error) {
	err = b.Visit(ctx, func(_ Box, letters []Letter) ([]bool, error) {
		done := make([]bool, len(letters))
		for i, l := range letters {
			if chosen.Has(l) {
				done[i] = true
				deleted++
			}
		}
		return done, stopIfComplete(chosen)
	})
	return deleted, err
}

func stopIfComplete(chosen Choice) error {
	if chosen.Complete() {
		return ErrStop
	}
	return nil
}

// Redrive sends the chosen letters back to their queues, each with its origin,
// and returns how many. A letter leaves the box only after its queue has it, and
// one that is sent twice counts once. queueURL finds a queue.
func (b Boxes) Redrive(
	ctx context.Context, sender *producer.Sender, queueURL func(Name) (string, error), chosen Choice,
) (sent int, err error) {
	run := rand.Text()
	var refused error // about one letter, which need not stop the others
	err = b.Visit(ctx, func(_ Box, letters []Letter) ([]bool, error) {
		done := make([]bool, len(letters))
		byQueue := map[Name][]int{}
		for i, l := range letters {
			if l.Origin.Redrive != run && chosen.Has(l) {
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
		return done, cmp.Or(failure, stopIfComplete(chosen))
	})
	return sent, errors.Join(err, refused)
}

func (l Letter) again(run string) producer.Message {
	l.Origin.Redrive, l.Reason = run, ""
	m := l.Message()
	if l.Origin.Queue == Fair {
		// By content, the queue would drop it as a repeat of its first sending.
		m.GroupID, m.DeduplicationID = l.Origin.Group, l.ID
	}
	return m
}

// Redrive is [Boxes.Redrive] for one box, and the letters for which chosen is true.
func (b Box) Redrive(
	ctx context.Context, sender *producer.Sender, queueURL func(Name) (string, error), chosen func(Letter) bool,
) (sent int, err error) {
	return Boxes{List: []Box{b}}.Redrive(ctx, sender, queueURL, filter(chosen))
}

// A filter is a Choice that has to see every letter.
type filter func(Letter) bool

func (f filter) Has(l Letter) bool { return f(l) }
func (f filter) Complete() bool    { return false }
