// Package function is what the Lambda binary does in each of its roles.
package function

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdaurl"

	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/internal/service/httpapi"
	"github.com/hotshard/hotshard/internal/service/queues"
)

// Margin is how long before its timeout an invocation stops writing, to leave
// time for dead letters, visibility and the reply.
const Margin = 3 * time.Second

// rawHandler is a [lambda.Handler] that gets its payload undecoded.
type rawHandler func(ctx context.Context, payload []byte) ([]byte, error)

func (h rawHandler) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	return h(ctx, payload)
}

// New returns the handler for the role in a's settings. It writes JSON lines,
// logs and metrics, to out, under the function's name.
func New(a *app.App, name string, out io.Writer) (lambda.Handler, error) {
	role := a.Settings(app.Role)
	log := slog.New(slog.NewJSONHandler(out, nil))
	m := &meter{log: log, function: name, writer: a.Writer}
	switch role {
	case "ingest":
		work, err := ingest(a, log)
		return rawHandler((&consumer{app: a, queue: queues.Telemetry, meter: m, work: work}).handle), err
	case "ledger":
		store, err := a.Inventory()
		work := applyLedger(a, store, log)
		return rawHandler((&consumer{app: a, queue: queues.Ledger, meter: m, work: work}).handle), err
	case "fold":
		return fold(a, m)
	case "sweep":
		return sweep(a, m)
	case "events":
		return orderEvents(a, m)
	case "telemetry-api":
		return functionURL(httpapi.Telemetry(a, log))
	case "ledger-api":
		return functionURL(httpapi.Ledger(a, log))
	}
	return nil, fmt.Errorf("%s is %q: it must be ingest, ledger, sweep, fold, events, telemetry-api or ledger-api",
		app.Role.Variable(), role)
}

func functionURL(api http.Handler, err error) (lambda.Handler, error) {
	return lambda.NewHandler(lambdaurl.Wrap(api)), err
}

// before returns a context that ends margin before ctx's deadline. A function
// with a very short timeout still gets two thirds of its time.
func before(ctx context.Context, margin time.Duration) (context.Context, context.CancelFunc) {
	deadline, ok := ctx.Deadline()
	if !ok {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, deadline.Add(-min(margin, time.Until(deadline)/3)))
}
