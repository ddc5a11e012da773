package writer_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/sandbox/wire"
	"github.com/hotshard/hotshard/writer"
)

// A rig is a writer on a sandbox with some latency and no capacity limit.
type rig struct {
	*sandboxtest.Env
	w     *writer.Writer
	table *writer.Table
}

func inVirtualTime(t *testing.T, test func(*testing.T, rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		env := sandboxtest.New(t, model.Config{Seed: 1, DynamoDB: dynamo.Config{Latency: 10 * time.Millisecond, Unlimited: true}})
		w, table := open(t, env.AWS, env.TelemetryTable)
		test(t, rig{env, w, table})
	})
}

func open(t *testing.T, awsConfig aws.Config, name string) (*writer.Writer, *writer.Table) {
	t.Helper()
	w, err := writer.New(awsConfig, writer.Config{})
	if err != nil {
		t.Fatal(err)
	}
	table, err := w.Table(name, writer.Schema{})
	if err != nil {
		t.Fatal(err)
	}
	return w, table
}

// items returns n small items, under one partition key if it has no verb.
func items(partition string, n int) []writer.Item {
	list := make([]writer.Item, n)
	for i := range list {
		list[i].Key = writer.Key{Partition: strings.ReplaceAll(partition, "%d", fmt.Sprint(i)), Sort: fmt.Sprintf("%06d", i)}
		list[i].Attrs = writer.Attrs{"n": writer.Int(int64(i))}
	}
	return list
}

func mustPut(t *testing.T, table *writer.Table, list []writer.Item) writer.Cost {
	t.Helper()
	errs, cost := table.Put(t.Context(), list)
	if err := cmp.Or(errs...); err != nil {
		t.Fatal(err)
	}
	return cost
}

func throttleKeys(prefix string) dynamo.Faults {
	return dynamo.Faults{ThrottleKey: func(_, pk string, _ bool) bool { return strings.HasPrefix(pk, prefix) }}
}

func TestBadSettingsAreRefused(t *testing.T) {
	if _, err := writer.New(aws.Config{}, writer.Config{Concurrency: -1}); err == nil {
		t.Error("a negative concurrency passed")
	}
	w, _ := writer.New(aws.Config{}, writer.Config{})
	for _, schema := range []writer.Schema{{SortKey: "pk"}, {TTL: "sk"}, {Prefix: strings.Repeat("x", writer.MaxPrefixBytes+1)}} {
		if _, err := w.Table("t", schema); err == nil {
			t.Errorf("%+v passed", schema)
		}
	}
}

func TestMissingTableAndPermissionAreNamedAtOnce(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r rig) {
		start := time.Now()
		_, missing := open(t, r.AWS, "nowhere")
		errs, _ := missing.Put(t.Context(), items("d%d", 1000))
		if err := errs[999]; !errors.Is(err, writer.ErrNoTable) || !strings.Contains(err.Error(), `"nowhere"`) {
			t.Errorf("got %v", err)
		}
		r.Intercept(func(context.Context, model.Call, func() error) error {
			return wire.Errorf("AccessDeniedException", "not authorized to perform: dynamodb:GetItem")
		})
		if _, err := r.table.Get(t.Context(), writer.Key{Partition: "a", Sort: "b"}); !errors.Is(err, writer.ErrDenied) || !strings.Contains(err.Error(), "dynamodb:GetItem") {
			t.Errorf("got %v", err)
		}
		if took := time.Since(start); took > time.Second {
			t.Errorf("they were retried for %v", took)
		}
	})
}

func TestAnAttemptWithNoReplyTimesOutAndIsRetried(t *testing.T) {
	inVirtualTime(t, func(t *testing.T, r rig) {
		var calls atomic.Int32
		r.Intercept(func(ctx context.Context, _ model.Call, next func() error) error {
			if calls.Add(1) == 1 {
				<-ctx.Done()
				return ctx.Err()
			}
			return next()
		})
		start := time.Now()
		mustPut(t, r.table, items("d", 1))
		if took := time.Since(start); took < 5*time.Second || took > 6*time.Second {
			t.Errorf("took %v, want one attempt's timeout", took)
		}
	})
}

func TestConnectionsAreKept(t *testing.T) {
	const callers, rounds = 40, 3
	env := sandboxtest.New(t, model.Config{})
	var together sync.WaitGroup
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		together.Done()
		together.Wait() // so that each round needs a connection for each caller
		env.ServeHTTP(w, r)
	}))
	var opened atomic.Int32
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			opened.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	_, table := open(t, model.EndpointConfig(server.URL), env.TelemetryTable)
	for range rounds {
		together.Add(callers)
		var done sync.WaitGroup
		for range callers {
			done.Go(func() {
				if _, err := table.Get(t.Context(), writer.Key{Partition: "a", Sort: "b"}); err != nil {
					t.Error(err)
				}
			})
		}
		done.Wait()
	}
	// The SDK's own pool of ten would open 100.
	if n := opened.Load(); n >= 2*callers {
		t.Errorf("%d connections for %d callers", n, callers)
	}
}

func TestProcessesShareTheStartRate(t *testing.T) {
	for processes, want := range map[int]float64{0: 600, 1: 600, 5: 600, 10: 300, 20: 150, 1000: 150} {
		if got := writer.StartRateFor(processes); got != want {
			t.Errorf("%d processes start at %v units a second each, want %v", processes, got, want)
		}
	}
}
