package baseline

import (
	"bytes"
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"

	"github.com/hotshard/hotshard/loadgen/internal/traffic"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/stack"
)

func TestBatchedStoresEveryEventOnceAndReaderPrintsIt(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	sandbox := model.New(model.Config{})
	defer sandbox.Close()
	deployment, err := sandbox.Deploy(ctx, stack.Config{})
	if err != nil {
		t.Fatal(err)
	}
	table := deployment.Tables[stack.TelemetryTable].Name

	sent := traffic.New(traffic.Config{
		Fleet: traffic.Fleet{{Name: "sensor", Devices: 2, Every: time.Second}},
		Start: time.Date(2026, 3, 4, 0, 0, 30, 0, time.UTC), Duration: time.Minute,
	})
	checker := traffic.NewChecker(sent)
	var batch events.SQSEvent
	for i := range sent.InOrder() {
		checker.Sent(i)
		message := events.SQSMessage{Body: sent.Body(i)}
		batch.Records = append(batch.Records, message, message) // SQS may deliver it twice
	}
	payload, err := json.Marshal(batch)
	if err != nil {
		t.Fatal(err)
	}
	consumer := Consumer{Layout: Batched{}, Table: table, Stored: func(string, time.Time) {}}
	if _, err := consumer.Start(sandbox.AWSConfig())(ctx, payload); err != nil {
		t.Fatal(err)
	}
	if err := ReadBack(ctx, sandbox.AWSConfig(), Batched{}, table, checker); err != nil {
		t.Fatal(err)
	}
	if got, want := checker.Tally(), (traffic.Tally{Sent: 120, Stored: 120}); got != want {
		t.Errorf("%+v, want %+v", got, want)
	}

	reader := Reader{AWS: sandbox.AWSConfig(), Table: table, Device: sent.Device(0).ID}
	var readings, rollups bytes.Buffer
	if err := reader.PrintReadings(ctx, &readings); err != nil {
		t.Fatal(err)
	}
	if err := reader.PrintRollups(ctx, &rollups, time.Minute); err != nil {
		t.Fatal(err)
	}
	if n := bytes.Count(readings.Bytes(), []byte("\n")); n != 60 {
		t.Errorf("%d readings, want 60", n)
	}
	// The reading that is due on the minute is stamped a little early.
	for _, count := range []string{`"Count":31`, `"Count":29`} {
		line, _ := rollups.ReadBytes('\n')
		if !bytes.Contains(line, []byte(count)) {
			t.Errorf("the rollup %s lacks %s", line, count)
		}
	}
}
