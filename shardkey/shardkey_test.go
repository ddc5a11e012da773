package shardkey_test

import (
	"math"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/hotshard/hotshard/shardkey"
)

func TestKeysOfDifferentIDsNeverCollide(t *testing.T) {
	owners := map[string]string{}
	for _, id := range []string{"a", "a#", "a#0", "a#1#0", "#", "a#shards", "a%230", "a/0", "a 0", "泵", "0"} {
		keys := []string{shardkey.Directory(id)}
		for _, n := range []int{0, 1, 10, shardkey.MaxWidth - 1} {
			key := shardkey.Format(id, n)
			if gotID, gotN, ok := shardkey.Parse(key); !ok || gotID != id || gotN != n {
				t.Errorf("Parse(%q) = %q, %d, %v", key, gotID, gotN, ok)
			}
			keys = append(keys, key)
		}
		for _, key := range keys {
			if other, taken := owners[key]; taken {
				t.Errorf("%q and %q share the key %q", id, other, key)
			}
			owners[key] = id
		}
	}
}

func TestParseRefusesForeignKeys(t *testing.T) {
	for _, key := range []string{
		"", "a", "a#", "a#shards", "a#-1", "a#+1", "a#01", "a#1000", "a#1.0", "a#99999999999999999999",
	} {
		if id, n, ok := shardkey.Parse(key); ok {
			t.Errorf("Parse(%q) = %q, %d", key, id, n)
		}
	}
}

func TestWidthFollowsRate(t *testing.T) {
	for _, c := range []struct {
		name           string
		writers, units int
		every          time.Duration
		least, most    int
	}{
		{"a 20 Hz device", 5, 1, 5 * time.Second, 1, 1},
		{"just under a shard's share", 1, 2, 10 * time.Millisecond, 1, 1},
		{"many small writes", 1, 1, time.Millisecond, 4, 5},
		{"a gateway seen by one of five", 5, 2000, 5 * time.Second, 8, 13},
		{"a 20 Hz device, with the most writers", 1000, 1, time.Second, 1, 1},
		{"that gateway, where 25 more writers may run", 30, 2000, 5 * time.Second, 18, 29},
		// If all run, that is 12,000 units a second.
		{"no shard passes a partition's limit", 200, 6, 100 * time.Millisecond, 12, 14},
		{"nothing", 0, 0, time.Second, 1, 1},
		{"overflow", 5, math.MaxInt, time.Second, shardkey.MaxWidth, shardkey.MaxWidth},
	} {
		tracker, now, width := shardkey.NewTracker(c.writers), time.Unix(1e9, 0), 0
		for range time.Minute / c.every {
			now = now.Add(c.every)
			width = tracker.Observe("d", c.units, now)
		}
		if width < c.least || width > c.most {
			t.Errorf("%s: width %d, want %d to %d", c.name, width, c.least, c.most)
		}
		if width := tracker.Observe("d", 1, now.Add(time.Hour)); width != 1 {
			t.Errorf("%s: width %d after a quiet hour, want 1", c.name, width)
		}
	}
}

func TestFiveMillionDevicesTakeFixedMemory(t *testing.T) {
	devices := 5_000_000
	if testing.Short() {
		devices = 200_000
	}
	heap := func() int64 {
		runtime.GC()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return int64(m.HeapAlloc)
	}
	before := heap()
	tracker, now, hot := shardkey.NewTracker(5), time.Unix(1e9, 0), 0
	for i := range devices {
		now = now.Add(100 * time.Microsecond)
		if width := tracker.Observe(strconv.Itoa(i), 1, now); width != 1 {
			t.Fatalf("quiet device %d got width %d", i, width)
		}
		if i%1000 == 0 {
			hot = tracker.Observe("gateway", 40, now)
		}
	}
	if grown := heap() - before; grown > 3<<20 {
		t.Errorf("the tracker holds %d bytes, want at most 3 MB", grown)
	}
	if hot < 8 {
		t.Errorf("the gateway was lost in the crowd: width %d", hot)
	}
	runtime.KeepAlive(tracker)
}
