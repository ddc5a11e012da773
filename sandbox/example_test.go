package sandbox_test

import (
	"context"
	"fmt"
	"log"

	"github.com/hotshard/hotshard/counter"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/producer"
	"github.com/hotshard/hotshard/sandbox"
	"github.com/hotshard/hotshard/writer"
)

// An operation goes through the ledger queue and its function, twice.
func Example() {
	ctx := context.Background()
	stack := must(sandbox.New(sandbox.Config{}))
	defer stack.Close()

	p := must(producer.New(stack.AWS, producer.Config{LedgerQueueURL: stack.LedgerQueueURL}))
	for range 2 {
		if err := p.SendOp(ctx, ledger.Op{Kind: ledger.Add, ID: "view-1", Counter: "views", Delta: 1}); err != nil {
			log.Panic(err)
		}
	}
	if err := p.Close(ctx); err != nil {
		log.Panic(err)
	}
	if err := stack.Drain(ctx); err != nil {
		log.Panic(err)
	}

	w := must(writer.New(stack.AWS, writer.Config{}))
	counters := must(counter.New(w, stack.LedgerTable, counter.Config{}))
	fmt.Println(must(counters.Get(ctx, "views")))
	// Output: 1
}

func must[T any](v T, err error) T {
	if err != nil {
		log.Panic(err)
	}
	return v
}
