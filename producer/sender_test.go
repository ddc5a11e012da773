package producer_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hotshard/hotshard/producer"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/queue"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/sandbox/stack"
)

func sendRaw(t *testing.T, env *sandboxtest.Env, url string, messages ...producer.Message) []error {
	t.Helper()
	s, err := producer.NewSender(env.AWS, producer.SenderConfig{})
	if err != nil {
		t.Fatal(err)
	}
	return s.Send(t.Context(), url, messages)
}

func bodies(q *queue.Queue) (all []string) {
	for _, m := range q.Peek() {
		all = append(all, m.Body)
	}
	return all
}

func breakEverything(env *sandboxtest.Env) {
	env.SetFaults(model.Faults{ServerError: 0.15, LostReply: 0.15})
	env.SQS.SetFaults(queue.Faults{FailedEntry: 0.2})
}

func TestSenderFailsOnlyTheMessagesThatSQSRefuses(t *testing.T) {
	env := sandboxtest.New(t, model.Config{})
	q := env.Stack.Queue(stack.TelemetryDlq)
	full := strings.Repeat("x", producer.MaxMessageBytes)
	errs := sendRaw(t, env, q.URL(),
		producer.Message{Body: "a"},
		producer.Message{Body: full},
		producer.Message{Body: full, Attributes: map[string]string{"a": "b"}},
		producer.Message{},
		producer.Message{Body: "b", Attributes: map[string]string{"bad name": "b"}},
		producer.Message{Body: "c"},
	)
	for i, refused := range []bool{false, false, true, true, true, false} {
		if errors.Is(errs[i], producer.ErrRefused) != refused || (errs[i] != nil) != refused {
			t.Errorf("message %d: %v", i, errs[i])
		}
	}
	if got := q.Usage().Sent; got != 3 {
		t.Errorf("%d messages arrived", got)
	}
}

func TestSenderEscapesWhatSQSDoesNotAllow(t *testing.T) {
	env := sandboxtest.New(t, model.Config{})
	q := env.Stack.Queue(stack.TelemetryDlq)
	const text, want = "\x00é\n\xff\ufffd\uffff😀", `\u0000é` + "\n" + `\ufffd` + "\ufffd" + `\uffff😀`
	if errs := sendRaw(t, env, q.URL(), producer.Message{Body: text, Attributes: map[string]string{"reason": text, "empty": ""}}); errs[0] != nil {
		t.Fatal(errs[0])
	}
	if m := q.Peek()[0]; m.Body != want || len(m.Attributes) != 1 || m.Attributes["reason"].StringValue != want {
		t.Errorf("got %+v", m.Message)
	}
}

func TestSenderStopsAGroupAtItsFirstFailure(t *testing.T) {
	env := sandboxtest.New(t, model.Config{})
	q := env.Stack.Queue(stack.FairQueue)
	errs := sendRaw(t, env, q.URL(),
		producer.Message{Body: "a1", GroupID: "a"}, producer.Message{Body: "a2", GroupID: "a", DeduplicationID: "bad id"},
		producer.Message{Body: "a3", GroupID: "a"}, producer.Message{Body: "b1", GroupID: "b"},
	)
	if errs[0] != nil || !errors.Is(errs[1], producer.ErrRefused) || !strings.Contains(fmt.Sprint(errs[2]), "earlier message") || errs[3] != nil ||
		!slices.Equal(bodies(q), []string{"a1", "b1"}) {
		t.Errorf("errors %v, queue %q", errs, bodies(q))
	}
}

func TestSenderGivesUp(t *testing.T) {
	for want, tc := range map[string]struct {
		answer func(context.Context) error
		after  time.Duration
	}{
		"InternalServerError": {func(context.Context) error { return model.ErrServer }, 30 * time.Second},
		"deadline exceeded":   {func(ctx context.Context) error { <-ctx.Done(); time.Sleep(time.Second); return ctx.Err() }, 30 * time.Second},
		"does not exist":      {nil, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			env, began := sandboxtest.New(t, model.Config{}), time.Now()
			if tc.answer != nil {
				env.Intercept(func(ctx context.Context, _ model.Call, _ func() error) error { return tc.answer(ctx) })
			}
			errs := sendRaw(t, env, "http://sandbox.localhost/0/none", slices.Repeat([]producer.Message{{Body: "x"}}, 30)...)
			if slices.Contains(errs, nil) || !strings.Contains(errs[0].Error(), want) || time.Since(began) != tc.after {
				t.Errorf("after %v: %v, want %s", time.Since(began), errs[0], want)
			}
		})
	}
}
