package app

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/hotshard/hotshard/event"
)

var compactDate = regexp.MustCompile(`^20\d\d(\d{4}(\d{6})?)?$`)

// ParseTime reads a time as a person gives it: any spelling that an event may
// use, "now", or a time ago such as -15m. The empty text is the zero time.
func ParseTime(text string, zone *time.Location) (time.Time, error) {
	switch ago, relative := strings.CutPrefix(text, "-"); {
	case text == "":
		return time.Time{}, nil
	case strings.EqualFold(text, "now"):
		return time.Now(), nil
	case compactDate.MatchString(text):
		return time.Time{}, fmt.Errorf("%s looks like a date, but a number counts from 1970; write a date as 2026-03-04", text)
	case relative:
		d, err := ParseDuration(ago)
		return time.Now().Add(-d), err
	}
	t, err := event.ParseTime(text, zone)
	if err != nil {
		return t, fmt.Errorf("%w; or give a time ago, such as -15m", err)
	}
	return t, nil
}

// ParseDuration reads a length of time above zero, such as 90s, 1h30m or 7d.
func ParseDuration(text string) (time.Duration, error) {
	spelled := text
	if days, ok := strings.CutSuffix(text, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 32); err == nil {
			spelled = fmt.Sprintf("%dh", 24*n)
		}
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf("%.40q is not a length of time above zero, such as 30s, 15m, 1h or 7d", text)
	}
	return d, nil
}
