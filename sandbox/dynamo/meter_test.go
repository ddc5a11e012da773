package dynamo

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/hotshard/hotshard/sandbox/dynamo/attr"
)

func newBareService(tb testing.TB) (*Service, func(operation, body string)) {
	s := New(Config{Unlimited: true})
	operations := s.Operations()
	call := func(operation, body string) {
		if _, err := operations[operation](tb.Context(), []byte(body)); err != nil {
			tb.Fatal(err)
		}
	}
	call("CreateTable", `{"TableName":"things","BillingMode":"PAY_PER_REQUEST",
		"KeySchema":[{"AttributeName":"pk","KeyType":"HASH"},{"AttributeName":"ts","KeyType":"RANGE"}],
		"AttributeDefinitions":[{"AttributeName":"pk","AttributeType":"S"},{"AttributeName":"ts","AttributeType":"N"}]}`)
	call("UpdateContributorInsights", `{"TableName":"things","ContributorInsightsAction":"ENABLE"}`)
	return s, call
}

func TestMetersStayBoundedAndKeepTheHotKey(t *testing.T) {
	s, _ := newBareService(t)
	things := s.tables["things"]
	m, now := &things.meter, time.Unix(0, 0)
	touch := func(pk int) { m.consume(writing, target{table: things, pk: attr.Int(pk)}, 1, now) }
	rule := m.insights.accessed[0]
	for i := range 20_000 {
		if touch(i + 1); i%100 == 0 {
			touch(0)
		}
	}
	if n := len(m.minutes[0].rankings[rule]); n > maxRanked {
		t.Errorf("the current minute has %d keys", n)
	}
	now = now.Add(time.Minute)
	touch(0)
	if r := m.minutes[0].rankings[rule]; len(r) != maxContributors || r[Contributor{attr.Int(0)}] != 3*200 {
		t.Errorf("the last minute has %d keys, and the hot one scores %v", len(r), r[Contributor{attr.Int(0)}])
	}
	for range 2 * keptMinutes {
		now = now.Add(time.Minute)
		touch(0)
	}
	if len(m.seconds) != 60 || len(m.minutes) != keptMinutes {
		t.Errorf("%d seconds and %d minutes kept", len(m.seconds), len(m.minutes))
	}
}

func BenchmarkPutItem(b *testing.B) {
	for _, devices := range []int{1, 50_000} {
		b.Run(fmt.Sprint(devices, " devices"), func(b *testing.B) {
			s, call := newBareService(b)
			var i uint32
			for b.Loop() {
				i++
				call("PutItem", fmt.Sprintf(`{"TableName":"things","Item":{"pk":{"S":"device-%d"},"ts":{"N":"%d"},
					"a":{"N":"21.5"},"b":{"N":"48"},"c":{"N":"3.3"},"d":{"N":"-71"}}}`, int(i)%devices, i*2654435761))
			}
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			b.ReportMetric(float64(stats.HeapAlloc)/float64(s.Usage("things").Items), "B/item")
		})
	}
}
