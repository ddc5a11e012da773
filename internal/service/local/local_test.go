package local_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/hotshard/hotshard/internal/commit/committest"
	"github.com/hotshard/hotshard/internal/service/local"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
)

func TestHTTPOrdersShareNoTransaction(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		handler := committest.Must(local.Handler(env.Sandbox, env.Stack, io.Discard))
		do := func(method, path, body string) {
			w := httptest.NewRecorder()
			handler.ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(body)))
			if w.Code != http.StatusOK {
				t.Errorf("%s: %s", path, w.Body)
			}
		}
		do("POST", "/v1/stock/kettle", `{"id":"po","quantity":2000}`)
		const buyers = 20
		committest.Crowd(buyers, buyers, func(_, n int) {
			do("PUT", fmt.Sprint("/v1/orders/", n), `{"items":[{"sku":"kettle","quantity":1}]}`)
		})
		if got := env.DynamoDB.Usage(env.LedgerTable).Calls["TransactWriteItems"]; got <= buyers {
			t.Errorf("a restock and %d orders took %d transactions", buyers, got)
		}
	})
}
