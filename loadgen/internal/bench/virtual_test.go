package bench

import (
	"context"
	"errors"
	"testing"
	"time"
)

func TestVirtualTimePassesAtOnceAndEndsWithItsCaller(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	start := time.Now()
	var slept, cut error
	var later time.Time
	Options{}.InVirtualTime(ctx, func(ctx context.Context, _ func(Status)) {
		slept = Sleep(ctx, time.Hour)
		later = time.Now()
		cancel()
		cut = Sleep(ctx, time.Hour)
	})
	if slept != nil || later.Unix() < start.Add(time.Hour).Unix() || !errors.Is(cut, context.Canceled) {
		t.Errorf("from %v to %v with %v, and then %v", start, later, slept, cut)
	}
}
