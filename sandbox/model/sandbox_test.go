package model_test

import (
	"context"
	"errors"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudformation"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/queue"
)

func start(t *testing.T, cfg model.Config) (*model.Sandbox, *queue.Queue) {
	t.Helper()
	s := model.New(cfg)
	t.Cleanup(s.Close)
	q, err := s.SQS.Create("q", queue.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	return s, q
}

func sendOnce(ctx context.Context, cfg aws.Config) error {
	cfg.RetryMaxAttempts = 1
	_, err := sqs.NewFromConfig(cfg).SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: new("q"), MessageBody: new("x")})
	return err
}

func TestCancelledCallerReturnsAtOnceAndItsRequestLands(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, q := start(t, model.Config{SQS: queue.Config{Latency: time.Minute}})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		if err := sendOnce(ctx, s.AWSConfig()); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
		s.Close()
		if got := q.Usage().Sent; got != 1 {
			t.Errorf("%d messages after Close, want 1", got)
		}
	})
}

func TestFaultsComeBeforeOrAfterTheEffect(t *testing.T) {
	const calls = 60
	for name, tc := range map[string]struct {
		faults   model.Faults
		min, max int64
	}{
		"server error": {model.Faults{ServerError: 1}, 15, 45},
		"lost reply":   {model.Faults{LostReply: 1}, calls, calls},
	} {
		t.Run(name, func(t *testing.T) {
			s, q := start(t, model.Config{Seed: 1})
			server := httptest.NewServer(s)
			defer server.Close()
			s.SetFaults(tc.faults)
			for i := range calls {
				if sendOnce(t.Context(), []aws.Config{s.AWSConfig(), model.EndpointConfig(server.URL)}[i%2]) == nil {
					t.Fatal("a call succeeded")
				}
			}
			if got := q.Usage().Sent; got < tc.min || got > tc.max {
				t.Errorf("%d calls took effect, want %d to %d", got, tc.min, tc.max)
			}
		})
	}
}

func TestInterceptorsSeeEachAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, q := start(t, model.Config{})
		var seen []string
		s.Intercept(func(_ context.Context, _ model.Call, next func() error) error {
			if err := next(); len(seen) > 1 {
				return err
			}
			return model.ErrConnectionLost
		})
		client := sqs.NewFromConfig(s.AWSConfig(model.WithInterceptor(func(_ context.Context, c model.Call, next func() error) error {
			seen = append(seen, c.Service+":"+c.Operation)
			return next()
		})))
		_, err := client.SendMessage(t.Context(), &sqs.SendMessageInput{QueueUrl: new(q.URL()), MessageBody: new("x")})
		if got := strings.Join(seen, " "); err != nil || got != "sqs:SendMessage sqs:SendMessage" || q.Usage().Sent != 2 {
			t.Errorf("error %v, calls %q, %d messages", err, got, q.Usage().Sent)
		}
	})
}

func TestClientIsCutOffAtTheEndOfItsLifetime(t *testing.T) {
	s, q := start(t, model.Config{})
	lifetime, end := context.WithCancel(t.Context())
	end()
	if err := sendOnce(t.Context(), s.AWSConfig(model.WithLifetime(lifetime))); err == nil || q.Usage().Sent != 0 {
		t.Errorf("error %v, %d messages", err, q.Usage().Sent)
	}
}

func TestRefusesWhatItDoesNotImplement(t *testing.T) {
	s, _ := start(t, model.Config{})
	_, sqsErr := sqs.NewFromConfig(s.AWSConfig()).ListQueueTags(t.Context(), &sqs.ListQueueTagsInput{QueueUrl: new("q")})
	_, stackErr := cloudformation.NewFromConfig(s.AWSConfig()).ListStacks(t.Context(), nil)
	for _, err := range []error{sqsErr, stackErr} {
		if err == nil || !strings.Contains(err.Error(), "does not implement") {
			t.Errorf("got %v", err)
		}
	}
}

func TestDescribeStacks(t *testing.T) {
	s, _ := start(t, model.Config{})
	s.SetStack("prod", map[string]string{"DeviceField": "a<b"})
	client := cloudformation.NewFromConfig(s.AWSConfig())
	out, err := client.DescribeStacks(t.Context(), &cloudformation.DescribeStacksInput{StackName: new("prod")})
	if err != nil {
		t.Fatal(err)
	}
	if o := out.Stacks[0].Outputs[0]; *o.OutputKey != "DeviceField" || *o.OutputValue != "a<b" {
		t.Errorf("output %s=%s", *o.OutputKey, *o.OutputValue)
	}
	_, err = client.DescribeStacks(t.Context(), &cloudformation.DescribeStacksInput{StackName: new("other")})
	if err == nil || !strings.Contains(err.Error(), "ValidationError: Stack with id other does not exist") {
		t.Errorf("got %v", err)
	}
}
