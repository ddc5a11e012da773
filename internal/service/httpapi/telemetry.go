package httpapi

import (
	"iter"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/telemetry"
)

const (
	defaultLimit = 1000
	maxLimit     = 10_000
	// maxPageBytes ends a page of large items early, below Lambda's 6 MB.
	maxPageBytes = 4 << 20
)

// Telemetry returns the API that reads devices.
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
	zone  *time.Location
}

func (d devices) routes() routes {
	return routes{
		"/v1/devices/{id}/readings": {http.MethodGet: d.readings},
		"/v1/devices/{id}/rollups":  {http.MethodGet: d.rollups},
		"/v1/devices/{id}/latest":   {http.MethodGet: d.latest},
	}
}

func (d devices) readings(r *http.Request) (int, any, error) {
	rng, err := d.parseRange(r)
	if err != nil {
		return 0, nil, err
	}
	return page(d.store.Query(r.Context(), r.PathValue("id"), rng), rng.Limit-1,
		func(last, _ event.Event) telemetry.Cursor { return telemetry.After(last) })
}

func (d devices) rollups(r *http.Request) (int, any, error) {
	rng, err := d.parseRange(r, "step")
	if err != nil {
		return 0, nil, err
	}
	step, err := app.ParseDuration(r.URL.Query().Get("step"))
	if err != nil {
		return 0, nil, badRequest("step: %w", err)
	}
	return page(d.store.Rollups(r.Context(), r.PathValue("id"), rng, step), rng.Limit-1,
		func(_, next aggregator.Rollup) telemetry.Cursor { return telemetry.At(next.Time) })
}

func (d devices) latest(r *http.Request) (int, any, error) {
	if _, err := parameters(r); err != nil {
		return 0, nil, err
	}
	e, err := d.store.Latest(r.Context(), r.PathValue("id"))
	return http.StatusOK, jsontext.Value(e.AppendJSON(nil)), err
}

// parseRange asks for one item more than the page holds, to learn if it is the last.
func (d devices) parseRange(r *http.Request, others ...string) (rng telemetry.Range, err error) {
	query, err := parameters(r, append(others, "from", "to", "limit", "cursor")...)
	if err != nil {
		return rng, err
	}
	for name, bound := range map[string]*time.Time{"from": &rng.From, "to": &rng.To} {
		if *bound, err = app.ParseTime(query.Get(name), d.zone); err != nil {
			return rng, badRequest("%s: %w (in a URL, write + as %%2B)", name, err)
		}
	}
	limit := defaultLimit
	if query.Has("limit") {
		if limit, err = strconv.Atoi(query.Get("limit")); err != nil || limit < 1 || limit > maxLimit {
			return rng, badRequest("limit is %.40q; it must be a whole number from 1 to %d", query.Get("limit"), maxLimit)
		}
	}
	rng.Cursor, rng.Limit = telemetry.Cursor(query.Get("cursor")), limit+1
	if rng.Cursor != "" {
		rng.From = time.Time{} // one such as -15m moves on, and could overtake the cursor
	}
	return rng, nil
}

// parameters refuses any that is not known, since a misspelt "from" would select
// everything. A presigned URL has some of its own.
func parameters(r *http.Request, known ...string) (url.Values, error) {
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return nil, badRequest("the query string: %w", err)
	}
	for name := range query {
		if !slices.Contains(known, name) && !strings.HasPrefix(name, "X-Amz-") {
			return nil, badRequest("unknown parameter %.40q; this path takes %q", name, known)
		}
	}
	return query, nil
}

// page encodes up to limit items, and the cursor between the last of them and
// the next if there is one.
func page[T interface{ AppendJSON([]byte) []byte }](items iter.Seq2[T, error], limit int, between func(last, next T) telemetry.Cursor) (int, any, error) {
	body := []byte(`{"items":[`)
	var last T
	n := 0
	for item, err := range items {
		if err != nil {
			return 0, nil, err
		}
		if n == limit || len(body) > maxPageBytes {
			body, _ = jsontext.AppendQuote(append(body, `],"cursor":`...), between(last, item)) // a cursor is ASCII
			return http.StatusOK, jsontext.Value(append(body, '}')), nil
		}
		if n++; n > 1 {
			body = append(body, ',')
		}
		body, last = item.AppendJSON(body), item
	}
	return http.StatusOK, jsontext.Value(append(body, "]}"...)), nil
}
