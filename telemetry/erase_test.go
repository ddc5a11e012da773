package telemetry_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/telemetry"
)

func TestErasingARange(t *testing.T) {
	for _, cfg := range []telemetry.Config{{}, {NoSharedPages: true}} {
		inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
			p, events := sharing(t, env.Tables, cfg), series("d", 400, 30*time.Second)
			p.write(events[:390]...)
			p.write(append(fleet(50, 0), events[390:]...)...)
			for _, cut := range [][2]int{{395, 398}, {100, 300}, {380, 392}} {
				if n, err := p.Erase(t.Context(), []string{"d"}, events[cut[0]].Time, events[cut[1]].Time); n == 0 ||
					err != nil {
					t.Fatalf("erased %d items: %v", n, err)
				}
			}
			p.exports(slices.Concat(fleet(50, 0), events[:100], events[300:380], events[392:395], events[398:]))
			if listed := slices.Contains(p.traced(), "d"); listed == cfg.NoSharedPages {
				t.Errorf("listed is %v", listed)
			}
			if n, err := p.Erase(t.Context(), []string{"d", "none"}, events[100].Time, events[300].Time); n != 0 ||
				err != nil {
				t.Errorf("erasing again found %d items: %v", n, err)
			}
		})
	}
}

func TestAFoldDoesNotBringAnErasedDeviceBack(t *testing.T) {
	for _, foldFirst := range []bool{true, false} {
		inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
			p, events := sharing(t, env.Tables, telemetry.Config{}), fleet(5, 0)
			p.write(events...)
			time.Sleep(25 * time.Hour)
			// This folder's chunks take so long that an erasure could pass them.
			slow := intercepted(t, env, func(call model.Call, next func() error) error {
				if call.Operation == "BatchWriteItem" && bytes.Contains(call.Body, []byte("quiet1#0")) {
					time.Sleep(20 * time.Second)
				}
				return next()
			})
			steps := []func(){
				func() { _, _ = slow.Fold(t.Context(), telemetry.FoldOptions{}) },
				func() {
					if _, err := p.Delete(t.Context(), "quiet1"); err != nil {
						t.Error(err)
					}
				},
			}
			if !foldFirst {
				slices.Reverse(steps)
			}
			var both sync.WaitGroup
			for _, step := range steps {
				both.Go(step)
				time.Sleep(time.Second)
			}
			both.Wait()
			p.exports(slices.Delete(events, 1, 2))
		})
	}
}

func TestTwoErasuresDoNotUndoEachOther(t *testing.T) {
	inVirtualTime(t, dynamo.Config{Latency: 10 * time.Millisecond}, func(t *testing.T, env *sandboxtest.Env) {
		p, events := sharing(t, env.Tables, telemetry.Config{}), fleet(5, 0)
		p.write(events...)
		var erasures sync.WaitGroup
		for _, e := range events[:3] {
			erasures.Go(func() {
				if _, err := start(t, env.Tables, telemetry.Config{}).Delete(t.Context(), e.Device); err != nil {
					t.Error(err)
				}
			})
		}
		erasures.Wait()
		p.exports(events[3:])
	})
}

func TestAnErasureThatDiesHidesNoDeviceFromTheFleet(t *testing.T) {
	inVirtualTime(t, dynamo.Config{Unlimited: true}, func(t *testing.T, env *sandboxtest.Env) {
		p := sharing(t, env.Tables, telemetry.Config{})
		for fatal, finished := int64(1), false; !finished; fatal++ {
			device := fmt.Sprint("d", fatal)
			p.write(reading(device, 0, 1), reading(device, time.Hour, 2))
			time.Sleep(25 * time.Hour)
			p.fold(telemetry.FoldOptions{})

			doomed, ctx := killedAfter(t, env, fatal, "BatchWriteItem")
			_, _ = doomed.Erase(ctx, []string{device}, epoch.Add(time.Minute), time.Time{})
			finished = ctx.Err() == nil
			if !slices.Contains(p.traced(), device) {
				t.Fatalf("after %d writes of the erasure, the device has no trace", fatal)
			}
			time.Sleep(2 * time.Minute) // its claim runs out
			p.fold(telemetry.FoldOptions{})
		}
	})
}

// The claim that a run read as it began has run out by the time it comes to the
// root, but the erasure has renewed it.
func TestALongRunKeepsOffALongErasure(t *testing.T) {
	inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
		p, events := sharing(t, env.Tables, telemetry.Config{}), fleet(5, 0)
		p.write(events...)
		time.Sleep(25 * time.Hour)
		delaying := func(delays map[string]time.Duration) process {
			return intercepted(t, env, func(call model.Call, next func() error) error {
				for text, delay := range delays {
					if bytes.Contains(call.Body, []byte(text)) {
						time.Sleep(delay)
					}
				}
				return next()
			})
		}
		eraser := delaying(map[string]time.Duration{`"quiet1#0"`: 50 * time.Second, `"#pages"`: 20 * time.Second})
		// It reads the control items and its patrol first, and the root 67 s after it began.
		folder := delaying(map[string]time.Duration{
			`":pk":{"S":"#control"}`: 12 * time.Second, `"02#pages"`: 55 * time.Second, `"quiet1#0"`: 50 * time.Second,
		})
		var erasure sync.WaitGroup
		erasure.Go(func() {
			if _, err := eraser.Delete(t.Context(), "quiet1"); err != nil {
				t.Error(err)
			}
		})
		time.Sleep(time.Second)
		folder.fold(telemetry.FoldOptions{})
		erasure.Wait()
		p.exports(slices.Delete(events, 1, 2))
	})
}

func TestAnErasureHidesNoOtherReadingFromAnExportUnderWay(t *testing.T) {
	inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
		// The device comes last, and has one chunk of a day.
		p, others, events := sharing(t, env.Tables, telemetry.Config{}), fleet(40, 0), series("z", 5, 2*time.Hour)
		p.write(slices.Concat(others, events)...)
		p.fold(telemetry.FoldOptions{All: true})
		var got []event.Event
		for e, err := range p.Export(t.Context()) {
			if err == nil && len(got) == 0 {
				_, err = p.Erase(t.Context(), []string{"z"}, events[4].Time, time.Time{})
			}
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, e)
		}
		same(t, got, slices.Concat(others, events[:4]))
	})
}

func TestManyErasuresAtOnceAllFinish(t *testing.T) {
	for _, oneProcess := range []bool{true, false} {
		inVirtualTime(t, dynamo.Config{Latency: 400 * time.Millisecond}, func(t *testing.T, env *sandboxtest.Env) {
			p, events := start(t, env.Tables, telemetry.Config{}), fleet(16, 0)
			p.write(events...)
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			var erasures sync.WaitGroup
			for _, e := range events {
				eraser := p
				if !oneProcess {
					eraser = start(t, env.Tables, telemetry.Config{})
				}
				erasures.Go(func() {
					if _, err := eraser.Delete(ctx, e.Device); err != nil {
						t.Error(err)
					}
				})
			}
			erasures.Wait()
			p.exports(nil)
		})
	}
}

func TestAChunkWrittenDuringAnErasureIsNotLeftWithoutItsTrace(t *testing.T) {
	inVirtualTime(t, dynamo.Config{}, func(t *testing.T, env *sandboxtest.Env) {
		p := sharing(t, env.Tables, telemetry.Config{})
		var once sync.Once
		eraser := intercepted(t, env, func(call model.Call, next func() error) error {
			if bytes.Contains(call.Body, []byte(`#pages"`)) {
				once.Do(func() { p.write(series("loud", 300, time.Millisecond)...) })
			}
			return next()
		})
		if _, err := eraser.Delete(t.Context(), "loud"); err != nil {
			t.Fatal(err)
		}
		stored, listed := len(p.query("loud", telemetry.Range{})), p.devices(telemetry.DeviceFilter{}).Len()
		if stored > 0 && listed == 0 {
			t.Errorf("the device has %d readings, and is not listed", stored)
		}
	})
}
