package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/hotshard/hotshard/cmd/hotshard/internal/output"
	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/internal/service/queues"
)

// stackQueues pairs each way in with its settings.
var stackQueues = []struct {
	name     queues.Name
	url, dlq app.Setting
}{
	{queues.Telemetry, app.TelemetryQueueURL, app.TelemetryDLQURL},
	{queues.Ledger, app.LedgerQueueURL, app.LedgerDLQURL},
	{queues.Fair, app.FairQueueURL, app.FairDLQURL},
}

func dlqCommand(s *session) *cobra.Command {
	var limit int
	list := s.uses(&cobra.Command{
		Use:     "list",
		Short:   "Print dead letters with their reasons, and leave them where they are",
		Example: `  hotshard dlq list --stack prod`,
		Args:    cobra.NoArgs,
		RunE:    s.run(func(ctx context.Context, c call) error { return listLetters(ctx, c, limit) }),
	}, dlqSettings...)
	list.Flags().IntVar(&limit, "limit", 1000, "the most letters to print from each dead-letter queue")

	redrive := s.uses(&cobra.Command{
		Use:   "redrive [ID...]",
		Short: "Send dead letters back to their queues, all or those named",
		Long: `Mend the cause first, or the letters come straight back. Unlike SQS's own redrive, this
keeps each message's first id and send time, so nothing is counted twice.`,
		Example: `  hotshard dlq redrive --stack prod`,
		RunE:    s.run(redriveLetters),
	}, slices.Concat(dlqSettings, queueSettings)...)

	remove := s.uses(&cobra.Command{
		Use:     "delete ID...",
		Short:   "Discard the named dead letters for good",
		Example: `  hotshard dlq delete --stack prod 5fea7756-0ea4-451a-a703-a558b933e274`,
		Args:    cobra.MinimumNArgs(1),
		RunE:    s.run(deleteLetters),
	}, dlqSettings...)
	return parent("dlq", "List, redrive and delete dead letters", list, redrive, remove)
}

// boxes returns the dead-letter queues that the settings name.
func (c call) boxes() (boxes []queues.Box) {
	add := func(url string, source queues.Name) {
		if url != "" && !slices.ContainsFunc(boxes, func(b queues.Box) bool { return b.URL == url }) {
			boxes = append(boxes, queues.Box{Client: c.SQS(), URL: url, Source: source})
		}
	}
	for _, q := range stackQueues {
		add(c.Settings(q.dlq), q.name)
	}
	add(c.Settings(app.DLQURL), "")
	return boxes
}

func (c call) eachBox(visit func(queues.Box) error) (err error) {
	boxes := c.boxes()
	if len(boxes) == 0 {
		return app.Missing(app.DLQURL)
	}
	for _, box := range boxes {
		if failed := visit(box); failed != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", box.URL, failed))
		}
	}
	return err
}

func listLetters(ctx context.Context, c call, limit int) error {
	if limit < 1 {
		return wrongCall("--limit is %d; it must be 1 or more", limit)
	}
	total := 0
	err := c.eachBox(func(box queues.Box) error {
		n := 0
		return box.Visit(ctx, func(letters []queues.Letter) ([]bool, error) {
			for _, l := range letters {
				if n++; n > limit {
					output.Notef("%s has more than %d letters; raise --limit to see them.", box.URL, limit)
					return nil, queues.ErrStop
				}
				total++
				c.out.Record(struct {
					ID     string      `json:"id"`
					Queue  queues.Name `json:"queue"`
					Sent   time.Time   `json:"sent"`
					Reason string      `json:"reason"`
					Body   string      `json:"body"`
				}{l.ID, l.Origin.Queue, l.Origin.Sent, l.Reason, l.Body})
			}
			return nil, nil
		})
	})
	if total == 0 && err == nil && c.out.Format() == output.Table {
		output.Notef("No dead letters.")
	}
	return err
}

// A selection is the letters that a command names; with no names, all.
type selection map[string]bool

func selectLetters(ids []string) selection {
	s := selection{}
	for _, id := range ids {
		s[id] = false
	}
	return s
}

func (s selection) has(l queues.Letter) bool {
	_, named := s[l.ID]
	if named {
		s[l.ID] = true
	}
	return named || len(s) == 0
}

func (s selection) missing() (err error) {
	for id, found := range s {
		if !found {
			err = errors.Join(err, fmt.Errorf("there is no dead letter %q; see hotshard dlq list", id))
		}
	}
	return err
}

func redriveLetters(ctx context.Context, c call) error {
	queueURL := func(name queues.Name) (string, error) {
		for _, q := range stackQueues {
			if q.name == name {
				return c.Settings.Require(q.url)
			}
		}
		return "", fmt.Errorf("a letter names the unknown queue %q", name)
	}
	chosen, total := selectLetters(c.args), 0
	progress := output.NewProgress("letters read")
	err := c.eachBox(func(box queues.Box) error {
		sent, err := box.Redrive(ctx, c.Sender(), queueURL, func(l queues.Letter) bool {
			progress.Add(1)
			return chosen.has(l)
		})
		total += sent
		return err
	})
	progress.Stop()
	return c.finishLetters("redriven", total, chosen, err)
}

func deleteLetters(ctx context.Context, c call) error {
	chosen, total := selectLetters(c.args), 0
	err := c.eachBox(func(box queues.Box) error {
		return box.Visit(ctx, func(letters []queues.Letter) ([]bool, error) {
			done := make([]bool, len(letters))
			for i, l := range letters {
				if done[i] = chosen.has(l); done[i] {
					total++
				}
			}
			return done, nil
		})
	})
	return c.finishLetters("deleted", total, chosen, err)
}

func (c call) finishLetters(verb string, total int, chosen selection, err error) error {
	if err == nil || total > 0 {
		c.out.Record(map[string]int{verb: total})
	}
	if err != nil {
		return err
	}
	return chosen.missing()
}
