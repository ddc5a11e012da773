package counter_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hotshard/hotshard/counter"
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
	counters, err := counter.New(w, stack.LedgerTable, counter.Config{})
	if err != nil {
		log.Panic(err)
	}
	for _, id := range []string{"pump-7", "pump-8", "pump-7"} {
		if err := counters.Add(ctx, ledger.Op{ID: id, Counter: "updates-done", Delta: 1}); err != nil {
			log.Panic(err)
		}
	}
	fmt.Println(counters.Get(ctx, "updates-done"))
	// Output: 2 <nil>
}
