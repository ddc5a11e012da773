package main

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/ledger"
)

func orderCommand(s *session) *cobra.Command {
	var hold durationFlag
	place := s.operation(&cobra.Command{
		Use:   "place ID SKU=QUANTITY...",
		Short: "Sell or hold units: all of them or none",
		Long:  `Placing an id again prints its outcome and changes nothing. Sold out prints the order and exits with 3.`,
		Example: `  hotshard order place --local o-1 kettle=2 mug=4
  hotshard order place --local o-2 kettle=1 --hold 10m`,
		Args: cobra.MinimumNArgs(2),
	}, func(args []string) (ledger.Op, error) { return newOrder(args[0], args[1:], hold.Duration) })
	place.Flags().Var(&hold, "hold", "hold the units for this long, until confirm or release")

	ending := func(kind ledger.Kind, short string) *cobra.Command {
		return s.operation(&cobra.Command{
			Use:     string(kind) + " ID",
			Short:   short,
			Example: "  hotshard order " + string(kind) + " --local o-2",
			Args:    cobra.ExactArgs(1),
		}, func(args []string) (ledger.Op, error) { return ledger.Op{Kind: kind, ID: args[0]}, nil })
	}
	get := getter(s, &cobra.Command{Use: "get ID", Short: "Print an order", Example: `  hotshard order get --local o-1`}, (*app.App).Order)
	return parent("order", "Place, confirm, release and read orders",
		place, get, ending(ledger.Confirm, "Turn a hold into a sale"), ending(ledger.Release, "Return a hold's units to stock"))
}

func newOrder(id string, lines []string, hold time.Duration) (ledger.Op, error) {
	op := ledger.Op{Kind: ledger.Place, ID: id, HoldSeconds: int64(hold / time.Second)}
	if hold%time.Second != 0 {
		return op, wrongCall("--hold is %v; a hold lasts a whole number of seconds, one or more", hold)
	}
	for _, line := range lines {
		i := strings.LastIndexByte(line, '=') // a SKU may hold one too
		if i < 0 {
			return op, wrongCall("%.60q is not SKU=QUANTITY, as in kettle=2", line)
		}
		quantity, err := wholeNumber("QUANTITY", line[i+1:])
		if err != nil {
			return op, err
		}
		op.Items = append(op.Items, ledger.Item{SKU: line[:i], Quantity: quantity})
	}
	return op, nil
}

func sweepCommand(s *session) *cobra.Command {
	return s.uses(&cobra.Command{
		Use:     "sweep",
		Short:   "Return overdue holds to stock, as the stack does each minute",
		Example: `  hotshard sweep --stack prod`,
		Args:    cobra.NoArgs,
		RunE: s.run(func(ctx context.Context, c call) error {
			store, err := c.Inventory()
			if err != nil {
				return err
			}
			swept, err := store.Sweep(ctx)
			if err == nil || swept.Expired+swept.Overdue > 0 {
				c.out.Record(swept)
			}
			return err
		}),
	}, app.LedgerTable, app.SweepGraceSeconds)
}
