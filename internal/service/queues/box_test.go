package queues_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/hotshard/hotshard/internal/service/queues"
	"github.com/hotshard/hotshard/producer"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/queue"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/sandbox/stack"
)

func fill(t *testing.T, first string, more int) (*sandboxtest.Env, queues.Boxes) {
	env := sandboxtest.New(t, model.Config{})
	dlq := env.Stack.Queue(stack.TelemetryDlq)
	for body := first; more >= 0; body, more = "junk", more-1 {
		if _, err := dlq.Send(queue.Message{Body: body}); err != nil {
			t.Fatal(err)
		}
	}
	return env, queues.Boxes{List: []queues.Box{{Client: sqs.NewFromConfig(env.AWS), URL: dlq.URL()}}}
}

func TestALongVisitSeesEachLetterOnceAndLeavesThemInSight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, box := fill(t, "junk", 999)
		env.Intercept(func(_ context.Context, call model.Call, next func() error) error {
			if call.Operation == "ReceiveMessage" {
				time.Sleep(10 * time.Second)
			}
			return next()
		})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		seen := 0
		err := box.Visit(ctx, func(_ queues.Box, letters []queues.Letter) ([]bool, error) {
			seen += len(letters)
			return nil, nil
		})
		if visible := env.Stack.Queue(stack.TelemetryDlq).Usage().Visible; err != nil || seen != 1000 || visible != 1000 {
			t.Errorf("saw %d, and left %d visible: %v", seen, visible, err)
		}
	})
}

func TestALetterTooLargeForItsOriginStaysAndStopsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		env, box := fill(t, strings.Repeat("x", producer.MaxMessageBytes-50), 50)
		sender, _ := producer.NewSender(env.AWS, producer.SenderConfig{})
		sent, err := box.List[0].Redrive(t.Context(), sender,
			func(queues.Name) (string, error) { return env.Stack.Queue(stack.TelemetryQueue).URL(), nil },
			func(queues.Letter) bool { return true })
		if left := env.Stack.Queue(stack.TelemetryDlq).Usage().Visible; sent != 50 || left != 1 || !errors.Is(err, producer.ErrRefused) {
			t.Errorf("sent %d, and left %d: %v", sent, left, err)
		}
	})
}
