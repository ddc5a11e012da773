package traffic

import (
	"context"
	"iter"

	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/telemetry"
)

// queriedDevices is about how many devices [Checker.ReadBack] reads one by one.
const queriedDevices = 200

// Query takes every reading of one device.
func (c *Checker) Query(ctx context.Context, store *telemetry.Store, device string) error {
	for e, err := range store.Query(ctx, device, telemetry.Range{}) {
		if err != nil {
			return err
		}
		c.Reading(e)
	}
	return nil
}

// ReadBack takes every reading of a run. A query reads all pages on its device's
// path, so only a sample of the devices is queried, the fleet's last among them.
// The others' readings come from export.
func (c *Checker) ReadBack(ctx context.Context, store *telemetry.Store, export iter.Seq2[event.Event, error]) error {
	devices, queried := c.traffic.devices, map[string]bool{}
	for k := len(devices) - 1; k >= 0; k -= 1 + len(devices)/queriedDevices {
		queried[devices[k].ID] = true
		if err := c.Query(ctx, store, devices[k].ID); err != nil {
			return err
		}
	}
	for e, err := range export {
		if err != nil {
			return err
		}
		if !queried[e.Device] {
			c.Reading(e)
		}
	}
	return nil
}
