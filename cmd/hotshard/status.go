package main

import (
	"context"
	"slices"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/spf13/cobra"

	"github.com/hotshard/hotshard/cmd/hotshard/internal/output"
	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/internal/service/queues"
)

type queueStatus struct {
	Queue    string `json:"queue"`
	Backlog  int    `json:"backlog"`
	InFlight int    `json:"inFlight"`
	// These are null when they are not known.
	AgeSeconds  *float64 `json:"oldestSeconds"`
	WaitSeconds *float64 `json:"waitSeconds"`
	DeadLetters *int     `json:"deadLetters"`
}

func statusCommand(s *session) *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Print each queue's backlog, its age, the estimated wait, and dead letters",
		Long: `The backlog includes messages in flight. Its age and the rate behind the estimated wait come
from CloudWatch, which runs a minute or two behind; they are empty when it cannot tell.`,
		Example: `  hotshard status --stack prod
  hotshard status --local --wait`,
		Args: cobra.NoArgs,
		RunE: s.run(func(ctx context.Context, c call) error {
			if !slices.ContainsFunc(queueSettings, func(s app.Setting) bool { return c.Settings(s) != "" }) {
				return app.Missing(queueSettings...)
			}
			if wait {
				if err := waitUntilEmpty(ctx, c, queueSettings...); err != nil {
					return err
				}
			}
			return printStatus(ctx, c)
		}),
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "first wait until every queue is empty")
	return s.uses(cmd, slices.Concat(queueSettings, dlqSettings)...)
}

func printStatus(ctx context.Context, c call) error {
	metrics := cloudwatch.NewFromConfig(c.AWS)
	shared := c.Settings(app.DLQURL) // counted once, for the first queue without its own
	for _, q := range stackQueues {
		url, dlq := c.Settings(q.url), c.Settings(q.dlq)
		if url == "" {
			continue
		}
		depth, err := queues.Measure(ctx, c.SQS(), url)
		if err != nil {
			return err
		}
		status := queueStatus{Queue: string(q.name), Backlog: depth.Total, InFlight: depth.InFlight}
		if status.AgeSeconds, status.WaitSeconds, err = estimateWait(ctx, metrics, url, depth); err != nil {
			output.Notef("The age and the wait are unknown; they need cloudwatch:GetMetricData: %v", err)
		}
		if dlq == "" {
			dlq, shared = shared, ""
		}
		if dlq != "" {
			dead, err := queues.Measure(ctx, c.SQS(), dlq)
			if err != nil {
				return err
			}
			status.DeadLetters = &dead.Total
		}
		c.out.Record(status)
	}
	return nil
}

func waitUntilEmpty(ctx context.Context, c call, settings ...app.Setting) error {
	progress := output.NewProgress("in the queue")
	defer progress.Stop()
	for _, setting := range settings {
		if url := c.Settings(setting); url != "" {
			if err := queues.WaitUntilEmpty(ctx, c.SQS(), url, progress.Set); err != nil {
				return err
			}
		}
	}
	return nil
}
