package function

import (
	"context"
	"errors"
	"time"

	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/ledger"
)

// operationTime is how long one operation may take before it is left for another
// delivery, so that a throttled product does not hold up the queue.
const operationTime = 8 * time.Second

// An operation is one entry of a record, and what became of it.
type operation struct {
	ledger.Entry
	record  *record
	refused bool
}

// applyLedger returns the work of the two ledger queues.
func applyLedger(a *app.App) func(context.Context, []record) []metric {
	return func(ctx context.Context, records []record) []metric {
		var operations []*operation
		for i := range records {
			r := &records[i]
			sent := r.origin().Sent
			for _, entry := range ledger.Parse([]byte(r.Body)) {
				entry.Op.Sent = sent
				operations = append(operations, &operation{Entry: entry, record: r})
			}
		}
		if len(records) > 0 && records[0].fifo() {
			applyInOrder(ctx, a, operations)
		} else {
			applyTogether(ctx, a, operations)
		}

		applied, refused := 0, 0
		for _, op := range operations {
			switch verdict := ledger.Classify(op.Err); {
			case verdict == ledger.Retry:
				op.record.failure = op.Err
			case verdict == ledger.Done && !op.refused:
				applied++
			case verdict == ledger.Done, errors.Is(op.Err, ledger.ErrAlreadySold):
				refused++ // an outcome, which leaves nothing to mend
			default:
				op.record.reject(op.record.origin().Message(string(op.Text)), op.Err)
			}
		}
		return []metric{count("Applied", applied), count("Refused", refused)}
	}
}

func (op *operation) apply(ctx context.Context, a *app.App) {
	if op.Err == nil {
		ctx, cancel := context.WithTimeout(ctx, operationTime)
		defer cancel()
		var outcome app.Outcome
		outcome, op.Err = a.Apply(ctx, op.Op)
		op.refused = outcome.Refused
	}
}

func (op *operation) mustRetry() bool { return ledger.Classify(op.Err) == ledger.Retry }
