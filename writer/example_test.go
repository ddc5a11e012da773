package writer_test

import (
	"context"
	"fmt"
	"log"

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
	table, err := w.Table(stack.TelemetryTable, writer.Schema{Prefix: "notes/"})
	if err != nil {
		log.Panic(err)
	}
	key := writer.Key{Partition: "pump-7", Sort: "owner"}
	errs, cost := table.Put(ctx, []writer.Item{{Key: key, Attrs: writer.Attrs{"team": writer.Text("water")}}})
	fmt.Println(errs, cost.WriteUnits)

	item, err := table.Get(ctx, key)
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(item.Text("team"))
	// Output:
	// [<nil>] 1
	// water true
}
