package function_test

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/internal/service/function"
	"github.com/hotshard/hotshard/internal/service/local"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/sandbox/stack"
	"github.com/hotshard/hotshard/sandbox/wire"
	"github.com/hotshard/hotshard/writer"
)

func TestAnHourOfThrottlingMakesNoDeadLetter(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.throttle("")
		r.run()
		var want []string
		for i := range 12 {
			r.send(stack.TelemetryQueue, body("d", i, i))
			r.send(stack.LedgerQueue, fmt.Sprintf(`{"op":"add","id":"%d","counter":"c","delta":1}`, i))
			want = append(want, fmt.Sprintf("%v n=%d", time.Duration(-i)*time.Second, i))
			time.Sleep(5 * time.Minute)
		}
		r.calm()
		r.drain(stack.TelemetryQueue, 4*time.Minute)
		r.drain(stack.LedgerQueue, 4*time.Minute)
		r.wantReadings("d", want...)
		if total := must(r.client.Counter(t.Context(), "c")); total.Value != 12 {
			t.Errorf("the counter is %d", total.Value)
		}
		r.wantLetters(stack.TelemetryDlq, nil)
		r.wantLetters(stack.LedgerDlq, nil)
	})
}

func TestFailedMessagesComeBackSoonAndThenLessSoon(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.throttle("")
		r.send(stack.TelemetryQueue, body("d", 0, 1))
		var waits []time.Duration
		for range 9 {
			r.invoke(stack.TelemetryQueue, r.take(stack.TelemetryQueue))
			failedAt := time.Now()
			<-r.Stack.Queue(stack.TelemetryQueue).Available()
			waits = append(waits, time.Since(failedAt))
		}
		if got := fmt.Sprint(waits); got != "[2s 4s 8s 16s 32s 1m4s 2m8s 3m0s 3m0s]" {
			t.Errorf("waits: %s", got)
		}
	})
}

func TestAHandlerRepliesBeforeItsDeadline(t *testing.T) {
	for queueID, message := range map[string]string{stack.TelemetryQueue: body("d", 0, 1), stack.LedgerQueue: `{"op":"release","id":"o"}`} {
		withStack(t, nil, func(t *testing.T, r rig) {
			f := r.Stack.Functions[r.Stack.Mappings[queueID].Function]
			f.Timeout = 10 * time.Second
			r.Stack.Functions[r.Stack.Mappings[queueID].Function] = f
			r.send(queueID, message, "junk")
			failed := r.invoke(queueID, r.take(queueID), model.WithInterceptor(func(ctx context.Context, _ model.Call, _ func() error) error {
				<-ctx.Done() // no service answers
				return ctx.Err()
			}))
			if len(failed) != 2 {
				t.Errorf("%s: failed %q", queueID, failed)
			}
		})
	}
}

func TestBadInputThatCannotBeSetAsideIsReportedAsFailed(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.send(stack.TelemetryQueue, body("d", 0, 1), "junk")
		deliveries := r.take(stack.TelemetryQueue)
		refused := r.invoke(stack.TelemetryQueue, deliveries, model.WithInterceptor(func(_ context.Context, call model.Call, next func() error) error {
			if call.Operation == "SendMessageBatch" {
				return wire.Errorf("AccessDenied", "no")
			}
			return next()
		}))
		delete(r.Stack.Functions[stack.IngestFunction].Environment, "HOTSHARD_DLQ_URL")
		unset := r.invoke(stack.TelemetryQueue, deliveries)
		if want := []string{deliveries[1].ID}; !slices.Equal(refused, want) || !slices.Equal(unset, want) || !strings.Contains(r.log.String(), "HOTSHARD_DLQ_URL") {
			t.Errorf("failed %q and %q; log:\n%s", refused, unset, r.log)
		}
	})
}

func TestMetricsAndLogs(t *testing.T) {
	withStack(t, map[string]string{"MaxDeviceRate": "1"}, func(t *testing.T, r rig) {
		const device = "\"}\n{\"forged\":1"
		r.send(stack.TelemetryQueue, body(device, 0, 1), body(device, 0, 2), `{"deviceId":"reboot","ts":12}`, "junk")
		r.invoke(stack.TelemetryQueue, r.take(stack.TelemetryQueue))

		var line map[string]any
		logged := false
		for text := range strings.Lines(r.log.String()) {
			if line = nil; json.Unmarshal([]byte(text), &line) != nil || line["msg"] == nil {
				t.Fatalf("not a log line: %s", text)
			}
			logged = logged || line["deviceId"] == device
		}
		directive := line["_aws"].(map[string]any)["CloudWatchMetrics"].([]any)[0].(map[string]any)
		got := map[string]any{}
		for _, metric := range directive["Metrics"].([]any) {
			name := metric.(map[string]any)["Name"].(string)
			got[name] = line[name]
		}
		const want = "map[Chunks:2 DeadLetters:1 FailedMessages:0 Messages:4 Pages:0 Readings:2 ShedReadings:1 ThrottledWrites:0 WriteUnits:3 WrongClocks:1]"
		if fmt.Sprint(got) != want || fmt.Sprint(directive["Dimensions"]) != "[[FunctionName]]" || line["FunctionName"] != r.Stack.Functions[stack.IngestFunction].Name || !logged {
			t.Errorf("metrics %v in:\n%s", got, r.log)
		}
	})
}

func TestAPayloadThatIsNoSQSEventIsAnError(t *testing.T) {
	env := sandboxtest.New(t, model.Config{})
	invoke := must(local.Function(env.Sandbox, env.Stack.Functions[stack.IngestFunction], io.Discard)(t.Context()))
	for _, payload := range []string{"", "null", body("d", 0, 1), `{"Records":7}`, `{"Records":[{"body":`} {
		if _, err := invoke(t.Context(), []byte(payload)); err == nil || !strings.Contains(err.Error(), "not an SQS event") {
			t.Errorf("%q: %v", payload, err)
		}
	}
}

func TestWrongSettingsAreNamedAtTheStart(t *testing.T) {
	const ingest = "HOTSHARD_ROLE=ingest HOTSHARD_TELEMETRY_TABLE=t "
	for environment, want := range map[string]string{
		"":                                 `HOTSHARD_ROLE is "": it must be ingest`,
		"HOTSHARD_ROLE=injest":             "must be ingest, ledger",
		"HOTSHARD_ROLE=ingest":             "HOTSHARD_TELEMETRY_TABLE is not set",
		"HOTSHARD_ROLE=telemetry-api":      "HOTSHARD_TELEMETRY_TABLE is not set",
		"HOTSHARD_ROLE=ledger":             "HOTSHARD_LEDGER_TABLE is not set",
		"HOTSHARD_ROLE=sweep":              "HOTSHARD_LEDGER_TABLE is not set",
		"HOTSHARD_ROLE=ledger-api":         "HOTSHARD_LEDGER_TABLE is not set",
		ingest + "HOTSHARD_MAX_SHARDS=ten": "HOTSHARD_MAX_SHARDS",
		ingest + "HOTSHARD_TIMEZONE=Mars":  "HOTSHARD_TIMEZONE",
		ingest + "HOTSHARD_MIN_SHARDS=8 HOTSHARD_MAX_SHARDS=4": "MinShards is 8",
	} {
		variables := map[string]string{}
		for pair := range strings.FieldsSeq(environment) {
			name, value, _ := strings.Cut(pair, "=")
			variables[name] = value
		}
		a := must(app.New(model.New(model.Config{}).AWSConfig(), app.Variables(variables), writer.Config{}))
		if _, err := function.New(a, "f", io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", environment, err)
		}
	}
}
