package writer_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/wire"
	"github.com/hotshard/hotshard/writer"
)

var (
	total     = writer.Key{Partition: "total", Sort: "x"}
	increment = []writer.Action{
		{Key: total, Update: "ADD n :one", Values: writer.Attrs{":one": writer.Int(1)}},
		{Key: writer.Key{Partition: "other", Sort: "x"}},
	}
)

// A step decides one attempt's fate.
type step func(next func() error) error

func refuse(err error) step { return func(func() error) error { return err } }

func loseReply(next func() error) error {
	_ = next()
	return model.ErrConnectionLost
}

func cancel(codes ...string) step {
	var reasons []map[string]string
	for _, code := range codes {
		reasons = append(reasons, map[string]string{"Code": code})
	}
	err := wire.Errorf("TransactionCanceledException", "cancelled")
	err.Members = map[string]any{"CancellationReasons": reasons}
	return refuse(err)
}

// script runs the steps on the next transactions, and records their tokens.
func script(t *testing.T, r rig, steps ...step) *[]string {
	var tokens []string
	r.Intercept(func(_ context.Context, call model.Call, next func() error) error {
		if call.Operation != "TransactWriteItems" {
			return next()
		}
		var in struct{ ClientRequestToken string }
		if err := json.Unmarshal(call.Body, &in); err != nil {
			t.Error(err)
		}
		if tokens = append(tokens, in.ClientRequestToken); len(tokens) <= len(steps) {
			return steps[len(tokens)-1](next)
		}
		return next()
	})
	return &tokens
}

func TestTheTokenStaysWhileTheOutcomeIsUnknown(t *testing.T) {
	inProgress := refuse(wire.Errorf("TransactionInProgressException", "running"))
	inVirtualTime(t, func(t *testing.T, r rig) {
		// More failures than the SDK has attempts.
		tokens := script(t, r, refuse(model.ErrServer), loseReply, inProgress, inProgress, loseReply, loseReply, inProgress, loseReply)
		if err := r.table.Transact(t.Context(), increment); err != nil {
			t.Fatal(err)
		}
		for _, token := range *tokens {
			if token != (*tokens)[0] || token == "" || len(*tokens) != 9 {
				t.Fatalf("tokens: %q", *tokens)
			}
		}
		item, _ := r.table.Get(t.Context(), total)
		if n, _ := item.Int("n"); n != 1 {
			t.Errorf("applied %d times", n)
		}
	})
}

func TestTheTokenIsNewAfterADefiniteRefusal(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r rig) {
		tokens := script(t, r, cancel("None", "None"), refuse(wire.Errorf("IdempotentParameterMismatchException", "other")))
		for range 2 {
			if err := r.table.Transact(t.Context(), increment); err != nil {
				t.Fatal(err)
			}
		}
		distinct := map[string]bool{}
		for _, token := range *tokens {
			distinct[token] = true
		}
		if len(*tokens) != 4 || len(distinct) != 4 {
			t.Errorf("tokens %q", *tokens)
		}
	})
}

func TestEveryPairOfCancellationReasons(t *testing.T) {
	codes := map[string]writer.Code{
		"None": writer.None, "ConditionalCheckFailed": writer.ConditionFailed, "TransactionConflict": writer.Conflict,
		"ThrottlingError": writer.Throttled, "ProvisionedThroughputExceeded": writer.Throttled, "SomethingNew": writer.Throttled,
		"ValidationError": writer.Invalid, "ItemCollectionSizeLimitExceeded": writer.Invalid,
	}
	inVirtualTime(t, func(t *testing.T, r rig) {
		for first, a := range codes {
			for second, b := range codes {
				script(t, r, cancel(first, second))
				before := r.w.Cost().ThrottledWrites
				err := r.table.Transact(t.Context(), increment)
				if counted := r.w.Cost().ThrottledWrites > before; counted != (a == writer.Throttled || b == writer.Throttled) {
					t.Errorf("%s, %s: counted as a throttle: %v", first, second, counted)
				}
				canceled, _ := errors.AsType[*writer.Canceled](err)
				if a == writer.None && b == writer.None {
					if err != nil {
						t.Errorf("%s, %s: %v", first, second, err)
					}
				} else if canceled == nil || canceled.Reasons[0].Code != a || canceled.Reasons[1].Code != b || canceled.InDoubt {
					t.Errorf("%s, %s: %+v", first, second, canceled)
				}
			}
		}
	})
}

func TestOnlyARealDoubtIsAnUnknownOutcome(t *testing.T) {
	throttle := refuse(wire.Errorf("ThrottlingException", "slow down"))
	for name, c := range map[string]struct {
		first   step
		unknown bool
	}{"a lost reply": {loseReply, true}, "a 500": {refuse(model.ErrServer), true}, "a throttle": {throttle, false}} {
		t.Run(name, func(t *testing.T) {
			inVirtualTime(t, func(t *testing.T, r rig) {
				steps := []step{c.first}
				for range 100 {
					steps = append(steps, throttle)
				}
				script(t, r, steps...)
				ctx, stop := context.WithTimeout(t.Context(), 5*time.Second)
				defer stop()
				if err := r.table.Transact(ctx, increment); err == nil || errors.Is(err, writer.ErrUnknown) != c.unknown {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}
