package main

import (
	"github.com/spf13/cobra"

	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/ledger"
)

func stockCommand(s *session) *cobra.Command {
	op := ledger.Op{Kind: ledger.Restock}
	add := &cobra.Command{
		Use:   "add SKU QUANTITY",
		Short: "Add units to a product, or with a negative QUANTITY correct a mistake",
		Example: `  hotshard stock add --local kettle 40 --id po-17 --buckets 4
  hotshard stock add --local kettle -3 --id breakage-2`,
		Args: cobra.ExactArgs(2),
	}
	s.operation(add, func(args []string) (_ ledger.Op, err error) {
		if add.Flags().Changed("buckets") && op.Buckets == 0 {
			return op, wrongCall("--buckets is 0; give 1 or more, or leave it out")
		}
		op.SKU = args[0]
		op.Quantity, err = wholeNumber("QUANTITY", args[1])
		return op, err
	})
	idFlag(add, &op.ID)
	add.Flags().IntVar(&op.Buckets, "buckets", 0, "raise the number of buckets, up to 32 (default one for every ten units, up to 16)")
	get := getter(s, &cobra.Command{
		Use:     "get SKU",
		Short:   "Print a product's units: added, available, and in each bucket",
		Example: `  hotshard stock get --local kettle`,
	}, (*app.App).Stock)
	return parent("stock", "Add and read stock", add, get)
}
