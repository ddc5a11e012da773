package app

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestTimesAgo(t *testing.T) {
	const day = 24 * time.Hour
	synctest.Test(t, func(t *testing.T) {
		for text, want := range map[string]time.Duration{
			"now": 0, "-15m": 15 * time.Minute, "now-6h": 6 * time.Hour, "-1w": 7 * day, "-1y": 365 * day, "-1.5d6h": 42 * time.Hour,
		} {
			if got, err := ParseTime(text, nil); err != nil || time.Since(got) != want {
				t.Errorf("%s gave %v, %v", text, got, err)
			}
		}
	})
	for _, text := range []string{"-", "-0d", "-d", "now+1h", "-1.2.3d", "-300y", "now6h"} {
		if got, err := ParseTime(text, nil); err == nil {
			t.Errorf("%s gave %v", text, got)
		}
	}
}

func TestZones(t *testing.T) {
	for name, want := range map[string]string{
		"UTC": "+00:00", "Asia/Tokyo": "+09:00", "+01:00": "+01:00", "-0330": "-03:30", "UTC-5": "-05:00", "+25:00": "", "Mars": "",
	} {
		got := ""
		if zone, err := ParseZone(name); err == nil {
			got = time.Unix(1772600767, 0).In(zone).Format("-07:00")
		}
		if got != want {
			t.Errorf("%s gave %q, want %q", name, got, want)
		}
	}
}
