package main

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/google/go-cmp/cmp"

	"github.com/hotshard/hotshard/loadgen/internal/traffic"
	"github.com/hotshard/hotshard/sandbox/mapping"
)

func TestATableIsMarkdown(t *testing.T) {
	out := newComparison("Read", "Baseline")
	out.addComparison("Elapsed", millis, 0.012345, 1.2345)
	const want = "| Read | hotshard | Baseline | Ratio |\n|---|--:|--:|--:|\n| Elapsed | 12.3 ms | 1234 ms | 100x |\n"
	if diff := cmp.Diff(want, out.markdown()); diff != "" {
		t.Error(diff)
	}
}

func TestAnUnknownSectionIsRefusedWithTheChoices(t *testing.T) {
	_, err := choose([]string{"ingest", "egress"})
	if err == nil || !strings.Contains(err.Error(), `"egress"; choose from ingest, fold, cold`) {
		t.Errorf("got %v", err)
	}
}

// Every figure for an event is divided by a batch's count of them.
func TestBatchesFitAndCountEveryEvent(t *testing.T) {
	r := newRig(t.TempDir())
	defer r.close()
	sent := groupTraffic(traffic.Group{Name: "d", Devices: 7, Every: time.Second, TextBytes: 10_000}, 700)
	var lines []string
	for b := range r.batches(packed(bodies(sent), 3)) {
		var decoded events.SQSEvent
		if err := json.Unmarshal(b.payload, &decoded); err != nil {
			t.Fatal(err)
		}
		before := len(lines)
		for _, m := range decoded.Records {
			lines = append(lines, strings.Split(m.Body, "\n")...)
		}
		if len(b.payload) > mapping.MaxPayloadBytes || b.events != len(lines)-before {
			t.Errorf("a batch of %d bytes holds %d events, and counts %d", len(b.payload), len(lines)-before, b.events)
		}
	}
	if !slices.Equal(lines, slices.Collect(bodies(sent))) {
		t.Errorf("%d events came, which are not the %d that were sent", len(lines), sent.Len())
	}
}
