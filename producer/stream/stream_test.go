package stream_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"

	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/producer"
	"github.com/hotshard/hotshard/producer/stream"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	modelstream "github.com/hotshard/hotshard/sandbox/stream"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A target is a stream of one shard, and the way to read it.
type target struct {
	aws  aws.Config
	name string
	read func() [][]byte
}

func inSandbox(t *testing.T) (target, *sandboxtest.Env) {
	env := sandboxtest.NewWith(t, model.Config{Seed: 1}, map[string]string{"TelemetryStream": "PROVISIONED", "StreamShards": "1"})
	return target{env.AWS, env.Stack.Kinesis.Name, func() (all [][]byte) {
		for _, r := range env.Stack.Stream().Peek() {
			all = append(all, r.Data)
		}
		return all
	}}, env
}

func atEndpoint(t *testing.T) target {
	cfg, name, ctx := sandboxtest.Storage(t).AWS, rand.Text(), t.Context()
	client := kinesis.NewFromConfig(cfg)
	must(client.CreateStream(ctx, &kinesis.CreateStreamInput{StreamName: &name, ShardCount: aws.Int32(1)}))
	return target{cfg, name, func() (all [][]byte) {
		start := must(client.GetShardIterator(ctx, &kinesis.GetShardIteratorInput{
			StreamName: &name, ShardId: new(modelstream.ShardID(0)), ShardIteratorType: "TRIM_HORIZON",
		}))
		for _, r := range must(client.GetRecords(ctx, &kinesis.GetRecordsInput{ShardIterator: start.ShardIterator})).Records {
			all = append(all, r.Data)
		}
		return all
	}}
}

// send sends n events with no time, and wants to find that many distinct ones.
func (to target) send(t *testing.T, n, concurrency int) {
	p := must(producer.NewWithStream(to.aws, producer.Config{Concurrency: concurrency}, stream.New(to.aws, to.name)))
	for range n {
		must(0, p.Send(t.Context(), event.Event{Device: "door"}))
	}
	must(0, p.Close(t.Context()))
	var batch event.Batch
	for i, record := range to.read() {
		new(event.Parser).Parse(event.Message{ID: fmt.Sprint(i), Sent: time.Now(), Body: string(record)}, &batch)
	}
	distinct := map[string]bool{}
	for _, e := range batch.Events {
		distinct[e.Origin] = true
	}
	if len(distinct) != n || len(batch.Rejects) > 0 {
		t.Errorf("%d distinct events of %d; rejects: %v", len(distinct), n, batch.Rejects)
	}
}

func TestStorageTakesTheProducersEvents(t *testing.T) {
	to, _ := inSandbox(t)
	if sandboxtest.External() {
		to = atEndpoint(t)
	}
	to.send(t, 2000, 1)
}

func TestThrottlesAndLostRepliesLoseAndDoubleNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to, env := inSandbox(t)
		env.SetFaults(model.Faults{ServerError: 0.2, LostReply: 0.2})
		env.Kinesis.SetFaults(modelstream.Faults{FailedEntry: 0.2})
		to.send(t, 30_000, 8)
		if env.Stack.Stream().Usage().Throttled == 0 {
			t.Error("the shard's limit was not met")
		}
	})
}

func TestPutKeepsToTheLimitsAndNamesWhatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		to, env := inSandbox(t)
		records := [][]byte{make([]byte, stream.MaxRecordBytes+1)}
		for i := range 1200 {
			records = append(records, make([]byte, map[bool]int{true: stream.MaxRecordBytes, false: 1}[i < 6]))
		}
		errs := stream.New(to.aws, to.name).Put(t.Context(), records)
		if !errors.Is(errs[0], stream.ErrTooLarge) || errors.Join(errs[1:]...) != nil || len(to.read()) != 1200 {
			t.Errorf("%d arrived: %v", len(to.read()), errors.Join(errs...))
		}
		env.Kinesis.SetFaults(modelstream.Faults{FailedEntry: 1})
		for name, want := range map[string]string{"typo": "not found", to.name: "InternalFailure"} {
			if err := stream.New(to.aws, name).Put(t.Context(), records[1200:])[0]; !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}
