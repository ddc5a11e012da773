package httpapi

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"

	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/ledger"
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
		"/v1/stock/{sku}": {
			http.MethodPost: apply(a, ledger.Restock),
			http.MethodGet: func(r *http.Request) (int, any, error) {
				stock, err := a.Stock(r.Context(), r.PathValue("sku"))
				return http.StatusOK, stock, err
			},
		},
		"/v1/orders/{id}": {
			http.MethodPut: apply(a, ledger.Place),
			http.MethodGet: func(r *http.Request) (int, any, error) {
				order, err := a.Order(r.Context(), r.PathValue("id"))
				return http.StatusOK, order, err
			},
		},
		"/v1/orders/{id}/confirm": {http.MethodPost: apply(a, ledger.Confirm)},
		"/v1/orders/{id}/release": {http.MethodPost: apply(a, ledger.Release)},
	}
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
		op, err := ledger.ParseAs(ledger.Op{Kind: kind, ID: r.PathValue("id"), Counter: r.PathValue("name"), SKU: r.PathValue("sku")}, body)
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
