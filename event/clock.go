package event

import (
	"fmt"
	"time"
)

// What counts as a right clock.
const (
	// MinYear is the first year that a reading may have. A rebooted device says 1970.
	MinYear = 2000
	// MaxYear is the last whole year that nanoseconds in an int64 can hold.
	MaxYear = 2261
	// MaxClockLead is how far an event's time may be after its message was sent.
	MaxClockLead = 15 * time.Minute
)

var (
	minTime = time.Date(MinYear, 1, 1, 0, 0, 0, 0, time.UTC)
	endTime = time.Date(MaxYear+1, 1, 1, 0, 0, 0, 0, time.UTC)
	// A clock chip that has lost its battery starts again on 1 January 2000.
	endOfResetYear = minTime.AddDate(1, 0, 0)
)

// CheckClock returns an [ErrWrongClock] if t cannot be the time of an event that
// was sent at the given time: it is before 2001, or ahead by over [MaxClockLead].
//
// A time in 2000 is right if it was sent within a year, as under testing/synctest.
// With a zero sent, any time that can be stored is right.
func CheckClock(t, sent time.Time) error {
	if rightClock(t, sent) {
		return nil
	}
	when := t.UTC().Format(time.RFC3339Nano)
	switch {
	case t.Before(minTime):
		return fmt.Errorf("%w: %s is before %d", ErrWrongClock, when, MinYear)
	case t.Before(endOfResetYear):
		return fmt.Errorf("%w: %s is in %d, where a clock starts after a reset", ErrWrongClock, when, MinYear)
	}
	return fmt.Errorf("%w: %s is in the future", ErrWrongClock, when)
}

func rightClock(t, sent time.Time) bool {
	switch {
	case t.Before(minTime) || !t.Before(endTime):
		return false
	case sent.IsZero():
		return true
	case t.Before(endOfResetYear) && sent.After(t.AddDate(1, 0, 0)):
		return false
	}
	return !t.After(sent.Add(MaxClockLead))
}
