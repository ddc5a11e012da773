package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/hotshard/hotshard/internal/service/app"
)

func deleteCommand(s *session) *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "delete DEVICE",
		Short:   "Erase every reading of one device",
		Long:    `Erases a device's readings from the table. On a terminal it asks first. Backups keep their copy.`,
		Example: `  hotshard delete --stack prod pump-7`,
		Args:    cobra.ExactArgs(1),
		RunE: s.run(func(ctx context.Context, c call) error {
			store, err := c.Telemetry()
			if err != nil {
				return err
			}
			device := c.args[0]
			if !yes && !confirm(ctx, fmt.Sprintf("Erase every reading of %q?", device)) {
				return errors.New("nothing was erased")
			}
			items, err := store.Delete(ctx, device)
			if err != nil {
				return fmt.Errorf("%w; %d items are erased, so run this again", err, items)
			}
			c.out.Record(struct {
				Device string `json:"deviceId"`
				Items  int    `json:"deletedItems"`
			}{device, items})
			return nil
		}),
	}
	cmd.Flags().BoolVar(&yes, "yes", false, "do not ask")
	return s.uses(cmd, app.TelemetryTable)
}

// confirm asks a person, if there is one.
func confirm(ctx context.Context, question string) bool {
	if !term.IsTerminal(int(os.Stdin.Fd())) {
		return true
	}
	fmt.Fprintf(os.Stderr, "%s [y/N] ", question)
	answers := make(chan string, 1)
	go func() {
		var answer string
		_, _ = fmt.Scanln(&answer) // no answer is a no
		answers <- strings.ToLower(answer)
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
