package insights

import (
	"testing"
	"time"
)

// These are replies that AWS may give and the sandbox does not.
func TestVerdictsOnEvidenceThatTheSandboxCannotGive(t *testing.T) {
	const minute = 600
	for name, tc := range map[string]struct {
		change func(*evidence)
		want   Verdict
	}{
		"as it is": {func(*evidence) {}, Healthy},
		"throttles that the rule missed": {func(e *evidence) { e.writes.partitionThrottles = series{minute: 50} },
			HotKey},
		"a throttled index": {func(e *evidence) { e.indexThrottles = map[string]series{"holds": {minute: 50}} }, ShortOfCapacity},
		"throttles not yet in the metrics": {func(e *evidence) {
			e.throttled = rule{keys: map[string]series{"gateway": {minute: 50}}, top: series{minute: 50}}
		}, ""},
		"keys but no metrics yet": {func(e *evidence) { e.writes.units = nil }, ""},
	} {
		load := series{minute: 45_000}
		e := &evidence{
			from: time.Unix(minute, 0), to: time.Unix(minute+60, 0), partitions: 4,
			writes: traffic{units: series{minute: 20_000}},
			load:   rule{keys: map[string]series{"gateway": load}, top: load, sum: load},
		}
		tc.change(e)
		if r, err := e.report(1); r.Verdict != tc.want || (err != nil) != (tc.want == "") {
			t.Errorf("%s: got %q, error %v; want %q", name, r.Verdict, err, tc.want)
		}
	}
}
