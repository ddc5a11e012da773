package httpapi

import (
	"log/slog"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/telemetry"
)

// Telemetry returns the API that reads devices and the fleet.
func Telemetry(a *app.App, log *slog.Logger) (http.Handler, error) {
	store, err := a.Telemetry()
	if err != nil {
		return nil, err
	}
	config, err := a.Settings.EventConfig()
	if err != nil {
		return nil, err
	}
	return devices{store, config.Location}.routes().handler(log), nil
}

type devices struct {
	store *telemetry.Store
	// zone is that of a request which names none.
	zone *time.Location
}

func (d devices) routes() routes {
	paged := pagedDevices{d, d.store.NewPager()}
	return routes{
		"/v1/devices":               {http.MethodGet: paged.list},
		"/v1/devices/{id}/readings": {http.MethodGet: paged.readings},
		"/v1/devices/{id}/rollups":  {http.MethodGet: paged.rollups},
		"/v1/devices/{id}/latest":   {http.MethodGet: d.latest},
		"/v1/fleet/counts":          {http.MethodGet: d.counts},
		"/v1/fleet/rollups":         {http.MethodGet: d.fleetRollups},
	}
}

type pagedDevices struct {
	devices
	pager *telemetry.Pager
}

func (d pagedDevices) readings(r *http.Request) (int, any, error) {
	q := d.question(r, rangeParameters...)
	rng := q.readingRange()
	if q.err != nil {
		return 0, nil, q.err
	}
	var out page
	add := func(e event.Event) bool { return out.add(e.AppendJSON) }
	next, err := d.pager.Readings(r.Context(), r.PathValue("id"), rng, add)
	return out.answer(next, err)
}

func (d pagedDevices) rollups(r *http.Request) (int, any, error) {
	q := d.question(r, append([]string{"step", "percentiles"}, rangeParameters...)...)
	rng, options := q.readingRange(), q.rollupOptions()
	q.require("step", "the length of a window, such as 1m")
	if q.err != nil {
		return 0, nil, q.err
	}
	var out page
	add := func(rollup aggregator.Rollup) bool { return out.add(rollup.AppendJSON) }
	next, err := d.pager.Rollups(r.Context(), r.PathValue("id"), rng, options, add)
	return out.answer(next, explainDeadline(r, err, "the first window", "take a shorter step"))
}

func (d devices) latest(r *http.Request) (int, any, error) {
	q := d.question(r, "fields")
	choice := aggregator.NewChoice(q.fields())
	if q.err != nil {
		return 0, nil, q.err
	}
	e, err := d.store.Latest(r.Context(), r.PathValue("id"))
	if err != nil {
		return 0, nil, err
	}
	e.Values = choice.Keep(e.Values)
	if len(e.Values) == 0 {
		err = choice.Unknown()
	}
	return http.StatusOK, jsontext.Value(e.AppendJSON(nil)), err
}
