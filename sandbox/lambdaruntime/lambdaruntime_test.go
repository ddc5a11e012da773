package lambdaruntime_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hotshard/hotshard/sandbox/lambdaruntime"
	"github.com/hotshard/hotshard/sandbox/mapping"
	"github.com/hotshard/hotshard/sandbox/queue"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/sandbox/stack"
)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// endpoint returns a URL at which another process reaches the tables.
func endpoint(t *testing.T, tables sandboxtest.Tables) string {
	if sandboxtest.External() {
		return *tables.AWS.BaseEndpoint
	}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, Transport: roundTripper(tables.AWS.HTTPClient.Do),
	})
	t.Cleanup(server.Close)
	return server.URL
}

func TestStorageBuiltBinary(t *testing.T) {
	program := filepath.Join(t.TempDir(), "bootstrap")
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "../../lambda").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	tables := sandboxtest.Storage(t)
	start := func(role string) *lambdaruntime.Instance {
		in, err := lambdaruntime.Start(program, stack.Function{
			Name: role, Timeout: time.Minute, MemoryMB: 512,
			Environment: map[string]string{"HOTSHARD_ROLE": role, "HOTSHARD_TELEMETRY_TABLE": tables.TelemetryTable},
		}, endpoint(t, tables))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { in.Close() })
		return in
	}

	const (
		first  = `{"deviceId":"pump 7","ts":"2026-03-04T05:06:07Z","values":{"bar":3.10}}`
		second = `{"deviceId":"pump 7","ts":"2026-03-04T05:06:08Z","values":{"bar":9007199254740993}}`
	)
	ingest := start("ingest")
	for _, body := range []string{second, first + "\n" + second} {
		message := queue.Delivery{Message: queue.Message{Body: body}, ID: "m-1", Sent: time.Date(2026, 3, 5, 0, 0, 0, 0, time.UTC), ReceiveCount: 1}
		reply, err := ingest.Invoke(t.Context(), mapping.Payload("arn:aws:sqs:us-east-1:000000000000:telemetry", []queue.Delivery{message}))
		if err != nil || string(reply) != `{"batchItemFailures":[]}` {
			t.Fatalf("a batch gave %s, %v", reply, err)
		}
	}
	if _, err := ingest.Invoke(t.Context(), []byte(`{}`)); err == nil || !strings.Contains(err.Error(), "not an SQS event") {
		t.Errorf("another kind of event gave %v", err)
	}
	if log := ingest.Close(); !strings.Contains(log, `"Readings":2`) {
		t.Errorf("the log has no metrics: %s", log)
	}

	api := start("telemetry-api")
	status, body, err := api.Request(t.Context(), http.MethodGet, "/v1/devices/pump%207/readings?limit=5", "")
	if want := `{"items":[` + first + "," + second + "]}"; err != nil || status != http.StatusOK || strings.TrimSpace(string(body)) != want {
		t.Errorf("the readings are %d %s, %v; want %s", status, body, err, want)
	}
	if status, body, err = api.Request(t.Context(), http.MethodGet, "/v1/devices/nobody/latest", ""); err != nil || status != http.StatusNotFound {
		t.Errorf("an unknown device gave %d %s, %v", status, body, err)
	}

	if _, err := start("baker").Invoke(t.Context(), []byte(`{}`)); err == nil || !strings.Contains(err.Error(), "HOTSHARD_ROLE") {
		t.Errorf("an unknown role gave %v", err)
	}
}
