package inventory_test

import (
	"context"
	"fmt"
	"log"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/hotshard/hotshard/inventory"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/sandbox"
	"github.com/hotshard/hotshard/writer"
)

func Example() {
	ctx := context.Background()
	stack, err := sandbox.New(sandbox.Config{}) // in your program: config.LoadDefaultConfig, and your table
	if err != nil {
		log.Panic(err)
	}
	defer stack.Close()

	w, err := writer.New(stack.AWS, writer.Config{})
	if err != nil {
		log.Panic(err)
	}
	stock, err := inventory.New(w, stack.LedgerTable, inventory.Config{})
	if err != nil {
		log.Panic(err)
	}
	if err := stock.Restock(ctx, ledger.Op{ID: "po-17", SKU: "kettle", Quantity: 3}); err != nil {
		log.Panic(err)
	}

	two := []ledger.Item{{SKU: "kettle", Quantity: 2}}
	for _, id := range []string{"o-1", "o-2", "o-1"} {
		order, err := stock.Place(ctx, ledger.Op{ID: id, Items: two, HoldSeconds: 600})
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(order.ID, order.State)
	}
	order, err := stock.Confirm(ctx, ledger.Op{ID: "o-1"})
	fmt.Println(order.ID, order.State, err)
	// Output:
	// o-1 held
	// o-2 sold_out
	// o-1 held
	// o-1 sold <nil>
}

func ExampleStore_PlaceWith() {
	ctx := context.Background()
	stack, err := sandbox.New(sandbox.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer stack.Close()
	w, err := writer.New(stack.AWS, writer.Config{})
	if err != nil {
		log.Panic(err)
	}
	stock, err := inventory.New(w, stack.LedgerTable, inventory.Config{})
	if err != nil {
		log.Panic(err)
	}
	if err := stock.Restock(ctx, ledger.Op{ID: "po-1", SKU: "seat", Quantity: 100}); err != nil {
		log.Panic(err)
	}

	// One ticket for each customer. The item may be on any table.
	ticket := types.TransactWriteItem{Put: &types.Put{
		TableName:           &stack.LedgerTable,
		Item:                writer.Attrs{"pk": writer.Text("c-9"), "sk": writer.Text("ticket")},
		ConditionExpression: new("attribute_not_exists(pk)"),
	}}
	for _, id := range []string{"o-1", "o-2"} {
		order, err := stock.PlaceWith(ctx, ledger.Op{ID: id, Items: []ledger.Item{{SKU: "seat", Quantity: 1}}}, ticket)
		fmt.Printf("%s %q %v\n", id, order.State, err)
	}
	// Output:
	// o-1 "sold" <nil>
	// o-2 "" condition failed on your transaction item 1
}
