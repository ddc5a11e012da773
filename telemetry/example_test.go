package telemetry_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/sandbox"
	"github.com/hotshard/hotshard/telemetry"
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
	store, err := telemetry.New(w, stack.TelemetryTable, telemetry.Config{})
	if err != nil {
		log.Panic(err)
	}

	at := time.Date(2026, 3, 4, 5, 6, 7, 0, time.UTC)
	events := []event.Event{
		{Device: "pump-7", Time: at, Values: []event.Value{event.Float("bar", 3.1)}},
		{Device: "pump-7", Time: at.Add(time.Second), Values: []event.Value{event.Float("bar", 3.3)}},
	}
	for _, batch := range [][]event.Event{events, events[1:]} { // the second is a repeat
		if _, err := store.Write(ctx, batch); err != nil {
			log.Panic(err)
		}
	}
	for reading, err := range store.Query(ctx, "pump-7", telemetry.Range{}) {
		if err != nil {
			log.Panic(err)
		}
		fmt.Println(string(reading.AppendJSON(nil)))
	}
	// Output:
	// {"deviceId":"pump-7","ts":"2026-03-04T05:06:07Z","values":{"bar":3.1}}
	// {"deviceId":"pump-7","ts":"2026-03-04T05:06:08Z","values":{"bar":3.3}}
}
