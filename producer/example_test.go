package producer_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/producer"
	"github.com/hotshard/hotshard/sandbox"
)

func Example() {
	ctx := context.Background()
	stack, err := sandbox.New(sandbox.Config{}) // in your program: config.LoadDefaultConfig, and your stack's outputs
	if err != nil {
		log.Panic(err)
	}
	defer stack.Close()

	p, err := producer.New(stack.AWS, producer.Config{
		TelemetryQueueURL: stack.TelemetryQueueURL,
		LedgerQueueURL:    stack.LedgerQueueURL,
	})
	if err != nil {
		log.Panic(err)
	}
	reading := event.Event{Device: "pump-7", Time: time.Now(), Values: []event.Value{event.Float("bar", 3.1)}}
	if err := p.Send(ctx, reading); err != nil {
		log.Panic(err)
	}
	if err := p.SendOp(ctx, ledger.Op{Kind: ledger.Add, ID: "e-81", Counter: "updates-done", Delta: 1}); err != nil {
		log.Panic(err)
	}
	if unsent, ok := errors.AsType[*producer.UnsentError](p.Close(ctx)); ok {
		log.Panicf("keep %d events and send them again later: %v", len(unsent.Events), unsent.Err)
	}
	fmt.Println("all sent")
	// Output: all sent
}
