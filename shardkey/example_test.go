package shardkey_test

import (
	"fmt"
	"time"

	"github.com/hotshard/hotshard/shardkey"
)

func Example() {
	tracker := shardkey.NewTracker(5)
	now := time.Now()
	fmt.Println(tracker.Observe("pump-7", 1, now), tracker.Observe("gateway", 2000, now))

	key := shardkey.Format("hall#2", 7)
	id, n, _ := shardkey.Parse(key)
	fmt.Println(key, id, n)
	// Output:
	// 1 8
	// hall#2#7 hall#2 7
}
