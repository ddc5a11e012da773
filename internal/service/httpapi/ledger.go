package httpapi

import (
	"bytes"
	"cmp"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/inventory"
	"github.com/hotshard/hotshard/ledger"
)

const (
	// maxWait leaves a waiting request time to answer within its function's 30 s.
	maxWait = 25 * time.Second
	maxSKUs = 500
)

// Ledger returns the API of counters, stock and orders.
func Ledger(a *app.App, log *slog.Logger) (http.Handler, error) {
	if _, err := a.Inventory(); err != nil {
		return nil, err
	}
	return ledgerRoutes(a).handler(log), nil
}

func ledgerRoutes(a *app.App) routes {
	return routes{
		"/v1/counters/{name}": {
			http.MethodPost: apply(a, ledger.Add),
			http.MethodGet: func(r *http.Request) (int, any, error) {
				value, err := a.Counter(r.Context(), r.PathValue("name"))
				return http.StatusOK, value, err
			},
		},
		"/v1/stock": {http.MethodGet: stockPage(a)},
		"/v1/stock/{sku}": {
			http.MethodPost: apply(a, ledger.Restock),
			http.MethodGet: func(r *http.Request) (int, any, error) {
				stock, err := a.Stock(r.Context(), r.PathValue("sku"))
				return http.StatusOK, stock, err
			},
		},
		"/v1/orders/{id}":            {http.MethodPut: apply(a, ledger.Place), http.MethodGet: getOrder(a)},
		"/v1/orders/{id}/confirm":    {http.MethodPost: apply(a, ledger.Confirm)},
		"/v1/orders/{id}/release":    {http.MethodPost: apply(a, ledger.Release)},
		"/v1/orders/{id}/extensions": {http.MethodPost: apply(a, ledger.Extend)},
		"/v1/orders/{id}/returns":    {http.MethodPost: apply(a, ledger.Return)},
	}
}

func stockPage(a *app.App) endpoint {
	return func(r *http.Request) (int, any, error) {
		query, err := parameters(r, "sku", "consistent")
		if err != nil {
			return 0, nil, err
		}
		skus := query["sku"]
		if len(skus) == 0 || len(skus) > maxSKUs {
			return 0, nil, badRequest("there are %d SKUs; give from 1 to %d, as in ?sku=kettle&sku=mug",
				len(skus), maxSKUs)
		}
		consistent, err := strconv.ParseBool(cmp.Or(query.Get("consistent"), "true"))
		if err != nil {
			return 0, nil, badRequest("consistent is %.40q; it must be true or false", query.Get("consistent"))
		}
		page, err := a.Stocks(r.Context(), skus, inventory.Consistency(consistent))
		return http.StatusOK, page, err
	}
}

func getOrder(a *app.App) endpoint {
	return func(r *http.Request) (int, any, error) {
		wait, err := parseWait(r.URL.Query().Get("wait"))
		if err != nil {
			return 0, nil, err
		}
		order, err := a.AwaitOrder(r.Context(), r.PathValue("id"), wait)
		return http.StatusOK, order, err
	}
}

func parseWait(text string) (time.Duration, error) {
	wait, err := time.ParseDuration(cmp.Or(text, "0"))
	if err != nil || wait < 0 || wait > maxWait {
		return 0, badRequest("wait is %.40q; it must be a length of time such as 10s, and at most %v", text, maxWait)
	}
	return wait, nil
}

// apply serves one kind of operation, from the path and the body together.
func apply(a *app.App, kind ledger.Kind) endpoint {
	return func(r *http.Request) (int, any, error) {
		body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, ledger.MaxBodyBytes))
		if err != nil {
			return 0, nil, badRequest("reading the body, of at most %d bytes: %w", ledger.MaxBodyBytes, err)
		}
		if len(bytes.TrimSpace(body)) == 0 {
			body = []byte("{}")
		}
		known := ledger.Op{Kind: kind, ID: r.PathValue("id"), Counter: r.PathValue("name"), SKU: r.PathValue("sku")}
		if kind == ledger.Extend || kind == ledger.Return { // whose own id is in the body
			known.Order, known.ID = known.ID, ""
		}
		op, err := ledger.ParseAs(known, body)
		if err != nil {
			return 0, nil, err
		}
		answer, refused, err := a.Answer(r.Context(), op)
		if refused {
			return http.StatusConflict, answer, nil
		}
		return http.StatusOK, answer, err
	}
}
