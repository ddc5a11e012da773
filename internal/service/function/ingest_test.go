package function_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/queue"
	"github.com/hotshard/hotshard/sandbox/stack"
)

func TestBadInputIsSetAsideAndItsNeighboursStored(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		nan := `{"deviceId":"d","ts":1772600000,"n":nan}`
		huge := fmt.Sprintf(`{"deviceId":"d","text":%q}`, strings.Repeat("x", 3*event.MaxSize))
		deep := `{"deviceId":"d","x":` + strings.Repeat("[", 100_000) + strings.Repeat("]", 100_000) + "}"
		r.send(stack.TelemetryQueue,
			body("d", 1, 1)+"\n"+nan+"\n"+body("d", 2, 2),
			"["+body("d", 3, 3)+`,{"n":4},`+body("d", 5, 5)+"]",
			huge+"\n"+body("d", 6, 6), deep, " ",
			`{"TopicArn":"arn","MessageId":"m","Message":"bell\u0007"}`)
		r.run()
		r.drain(stack.TelemetryQueue, 10*time.Second)
		r.wantReadings("d", "-1s n=1", "-2s n=2", "-3s n=3", "-5s n=5", "-6s n=6")
		r.wantLetters(stack.TelemetryDlq, map[string]string{
			nan: "line 2", `{"n":4}`: "device", huge: "limit", deep: "line 1", " ": "empty", `bell\u0007`: "line 1",
		})
	})
}

func TestPayloadTextStaysOutOfTheLog(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.send(stack.TelemetryQueue, `{"deviceId":"d","ts":"secret"}`, `{"pin":secret}`, `{"detail-type":"x","id":"secret","detail":7}`)
		r.invoke(stack.TelemetryQueue, r.take(stack.TelemetryQueue))
		if letters := r.Stack.Queue(stack.TelemetryDlq).Peek(); len(letters) != 3 || strings.Contains(r.log.String(), "secret") {
			t.Errorf("%d letters, and the log:\n%s", len(letters), r.log)
		}
	})
}

func TestTheStackReadsPayloadsAsItsParametersSay(t *testing.T) {
	parameters := map[string]string{"EventsField": "readings", "DropFields": "raw", "OldestEventDays": "7", "Timezone": "+01:00"}
	withStack(t, parameters, func(t *testing.T, r rig) {
		r.send(stack.TelemetryQueue,
			`{"deviceId":"gw","ts":"2026-03-04 05:59","readings":[{"deviceId":"ble","t":1,"raw":"x"}]}`,
			`{"end_device_ids":{"device_id":"lora"},"received_at":"2026-02-01T00:00:00Z"}`,
			`[{"bn":"shed:","bt":1772600340,"n":"t","v":2}]`)
		r.invoke(stack.TelemetryQueue, r.take(stack.TelemetryQueue))
		r.wantReadings("ble", "-1m0s t=1")
		r.wantReadings("lora", `0s claimedTime="2026-02-01T00:00:00Z"`)
		r.wantReadings("shed", "-1m0s t=2")
	})
}

func TestWrappersRepeatsAndSpellingsAreOneReading(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		bare := body("d", 0, 1)
		r.send(stack.TelemetryQueue, bare, bare,
			fmt.Sprintf(`{"Type":"Notification","TopicArn":"arn","MessageId":"m","Timestamp":"2026-03-04T05:00:01Z","Message":%q}`, bare),
			`{"id":"e","detail-type":"reading","time":"2026-03-04T05:00:02Z","detail":`+bare+`}`,
			`{"DEVICE_ID":"d","time":"2026-03-04 06:00:00+0100","n":1.0}`)
		deliveries := r.take(stack.TelemetryQueue)
		if failed := r.invoke(stack.TelemetryQueue, slices.Concat(deliveries, deliveries[:1])); failed != nil {
			t.Errorf("failed: %q", failed)
		}
		r.wantReadings("d", "0s n=1")
	})
}

// Each round cuts the function off at another call, before or after it lands.
func TestAnInvocationCutOffAtAnyCallIsCompletedOnce(t *testing.T) {
	const devices, calls = 100, 4
	for cut := range 2 * calls {
		withStack(t, nil, func(t *testing.T, r rig) {
			for i := range 3 * devices {
				device := fmt.Sprint("d", i%devices)
				r.send(stack.TelemetryQueue, []string{body(device, 1, 1), body(device, 2, 2), `{"deviceId":"` + device + `","press":true}`}[i/devices])
			}
			deliveries := r.take(stack.TelemetryQueue)
			alive, kill := context.WithCancel(t.Context())
			defer kill()
			var seen atomic.Int32
			r.invoke(stack.TelemetryQueue, deliveries, model.WithLifetime(alive), model.WithInterceptor(
				func(_ context.Context, _ model.Call, next func() error) error {
					switch n := int(seen.Add(1)) - 1; {
					case n < cut/2:
						return next()
					case n == cut/2 && cut%2 == 1:
						_ = next()
					}
					kill()
					return model.ErrConnectionLost
				}))
			if alive.Err() == nil {
				t.Fatalf("the batch took fewer than %d calls", calls)
			}

			time.Sleep(11 * time.Minute)
			random := rand.New(rand.NewPCG(uint64(cut), 1))
			again := slices.Concat(r.take(stack.TelemetryQueue), deliveries[:50])
			random.Shuffle(len(again), func(i, j int) { again[i], again[j] = again[j], again[i] })
			for batch := range slices.Chunk(again, 50+random.IntN(200)) {
				if failed := r.invoke(stack.TelemetryQueue, batch); failed != nil {
					t.Fatalf("failed: %q", failed)
				}
			}
			for i := range devices {
				r.wantReadings(fmt.Sprint("d", i), "-1s n=1", "-2s n=2", "0s press=true")
			}
		})
	}
}

func TestOnlyMessagesThatFedAnUnwrittenChunkFail(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.throttle("stuck")
		r.send(stack.TelemetryQueue, body("ok", 1, 1), "junk", body("ok", 2, 2)+"\n"+body("stuck", 1, 1)+"\nmore junk", body("ok", 3, 3), body("stuck", 1, 1))
		deliveries := r.take(stack.TelemetryQueue)
		if failed := r.invoke(stack.TelemetryQueue, deliveries); !slices.Equal(failed, []string{deliveries[2].ID, deliveries[4].ID}) {
			t.Errorf("failed: %q", failed)
		}
		if took := time.Since(began); took > 6*time.Second {
			t.Errorf("a stuck key held the invocation for %v", took)
		}
		r.wantReadings("ok", "-1s n=1", "-2s n=2", "-3s n=3")
		r.wantLetters(stack.TelemetryDlq, map[string]string{"junk": "line 1"}) // the other waits for its message
	})
}

func TestARedriveKeepsFirstTimesAndIdentities(t *testing.T) {
	withStack(t, map[string]string{"SharePages": "false"}, func(t *testing.T, r rig) {
		r.throttle("stuck")
		r.send(stack.TelemetryQueue, `[{"deviceId":"ok","press":1},{"deviceId":"ok","press":1},{"deviceId":"stuck","ts":5,"press":1}]`)
		r.run()
		r.drain(stack.TelemetryQueue, 6*time.Hour)
		if took := time.Since(began); took < 4*time.Hour {
			t.Errorf("set aside after only %v", took)
		}
		letters := r.Stack.Queue(stack.TelemetryDlq).Peek()
		if len(letters) != 1 || !strings.Contains(letters[0].Attributes["reason"].StringValue, "throttled") {
			t.Fatalf("dead letters: %+v", letters)
		}
		r.calm()
		r.redrive(stack.TelemetryDlq)
		r.drain(stack.TelemetryQueue, time.Minute)
		r.wantReadings("ok", "0s press=1", "0s press=1")
		r.wantReadings("stuck", "0s claimedTime=5 press=1")
		r.wantLetters(stack.TelemetryDlq, nil)
	})
}

func TestAMessageThatSQSMovedIsRedrivenAsItself(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.send(stack.TelemetryQueue, `{"deviceId":"d","press":1}`)
		r.invoke(stack.TelemetryQueue, r.take(stack.TelemetryQueue)) // stored, but never deleted
		for r.Stack.Queue(stack.TelemetryDlq).Usage().Backlog() == 0 {
			time.Sleep(time.Hour)
			r.take(stack.TelemetryQueue)
		}
		r.run()
		if n := r.redrive(stack.TelemetryDlq); n != 1 {
			t.Errorf("redrove %d", n)
		}
		r.drain(stack.TelemetryQueue, time.Minute)
		r.wantReadings("d", "0s press=1")
	})
}

func TestLinesRedrivenAfterASettingIsMendedAreEachStoredOnce(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		r.send(stack.TelemetryQueue, `{"sn":"d","press":1}`+"\n"+body("other", 0, 1)+"\n"+`{"sn":"d","press":1}`)
		deliveries := r.take(stack.TelemetryQueue)
		for range 2 { // so each line is a dead letter twice
			r.invoke(stack.TelemetryQueue, deliveries)
		}
		time.Sleep(time.Minute)
		r.Stack.Functions[stack.IngestFunction].Environment["HOTSHARD_DEVICE_FIELD"] = "sn"
		if n := r.redrive(stack.TelemetryDlq); n != 4 {
			t.Errorf("redrove %d", n)
		}
		r.invoke(stack.TelemetryQueue, r.take(stack.TelemetryQueue))
		r.wantReadings("d", "0s press=1", "0s press=1")
	})
}

func TestARedriveDoesNotChaseWhatComesStraightBack(t *testing.T) {
	withStack(t, map[string]string{"BatchWindowSeconds": "1"}, func(t *testing.T, r rig) {
		r.Intercept(func(_ context.Context, call model.Call, next func() error) error {
			if call.Operation == "ReceiveMessage" {
				time.Sleep(2 * time.Second)
			}
			return next()
		})
		r.send(stack.TelemetryQueue, "junk")
		r.run()
		r.drain(stack.TelemetryQueue, time.Minute)
		if n := r.redrive(stack.TelemetryDlq); n != 1 {
			t.Errorf("redrove %d", n)
		}
		if usage := r.Stack.Queue(stack.TelemetryDlq).Usage(); usage.Visible != 1 {
			t.Errorf("the letter should be back in sight: %+v", usage)
		}
	})
}

func TestABatchOfLongNamesTakesSeveralWritesAndFailsTheRightMessage(t *testing.T) {
	withStack(t, nil, func(t *testing.T, r rig) {
		var members []string
		for i := range 200 {
			members = append(members, fmt.Sprintf(`"%d":1`, i))
		}
		wide := fmt.Sprintf(`{"deviceId":"wide","ts":1772600000,%q:{%s}}`, strings.Repeat("p", 1200), strings.Join(members, ","))
		r.send(stack.TelemetryQueue, strings.Repeat(wide+"\n", 110), body("d", 1, 1), body("stuck", 1, 1))
		deliveries := r.take(stack.TelemetryQueue)
		slices.SortFunc(deliveries, func(a, b queue.Delivery) int { return len(b.Body) - len(a.Body) })
		r.throttle("stuck")
		if failed := r.invoke(stack.TelemetryQueue, deliveries); !slices.Equal(failed, []string{deliveries[1].ID}) {
			t.Errorf("failed: %q, want only the stuck device's %s", failed, deliveries[1].ID)
		}
		r.wantReadings("d", "-1s n=1")
		if n := len(r.readings("wide")); n != 1 {
			t.Errorf("the wide device has %d readings, want 1", n)
		}
	})
}

// Each packed message feeds devices from all over the table, and the table
// cannot take the batch in one invocation.
func TestATableThatIsFarTooSmallStillCompletesMessages(t *testing.T) {
	const devices, packed = 8000, 500
	withStack(t, map[string]string{"TelemetryBillingMode": "PROVISIONED", "MinWriteUnits": "30", "MaxWriteUnits": "30"}, func(t *testing.T, r rig) {
		var lines []string
		for i := range devices {
			lines = append(lines, body(fmt.Sprintf("d%05d", i*7919%devices), 0, 1))
		}
		for message := range slices.Chunk(lines, packed) {
			r.send(stack.TelemetryQueue, strings.Join(message, "\n"))
		}
		if failed := r.invoke(stack.TelemetryQueue, r.take(stack.TelemetryQueue)); len(failed) == 0 || len(failed) == devices/packed {
			t.Errorf("%d of %d messages failed", len(failed), devices/packed)
		}
	})
}
