package app

import (
	"errors"
	"fmt"
	"time"

	"github.com/hotshard/hotshard/event"
)

// EventConfig returns how payloads are read.
func (get Settings) EventConfig() (event.Config, error) {
	zone, err := ParseZone(get.text(Timezone))
	if err != nil {
		return event.Config{}, SettingError{fmt.Errorf("%s (--%s): %w", Timezone.Variable(), Timezone, err)}
	}
	days, err := get.count(OldestEventDays)
	segment, badSegment := get.count(IotDeviceSegment)
	return event.Config{
		DeviceField: get(DeviceField), TimeField: get(TimeField),
		EventsField: get(EventsField), DropFields: get(DropFields),
		Location: zone, MaxAge: time.Duration(days) * 24 * time.Hour, TopicSegment: segment,
	}, errors.Join(err, badSegment)
}
