package inventory_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/hotshard/hotshard/internal/commit/committest"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/writer"
)

// ticket counts a customer's orders in a table of the caller's own, up to a limit.
func ticket(table, customer string, limit int64) types.TransactWriteItem {
	return types.TransactWriteItem{Update: &types.Update{
		TableName:                 &table,
		Key:                       writer.Attrs{"pk": writer.Text(customer), "sk": writer.Text("tickets")},
		UpdateExpression:          new("ADD bought :one"),
		ConditionExpression:       new("attribute_not_exists(bought) OR bought < :limit"),
		ExpressionAttributeValues: writer.Attrs{":one": writer.Int(1), ":limit": writer.Int(limit)},
	}}
}

func TestStorageOwnItemsChangeWithTheStockOrNotAtAll(t *testing.T) {
	tables := sandboxtest.Storage(t)
	s := open(t, tables)
	s.restock("po", "kettle", 3, 0)
	for _, c := range []struct {
		op    ledger.Op
		state ledger.State
		err   error
	}{
		{kettles("too many", 9), ledger.SoldOut, nil},
		{kettles("first", 1), ledger.Sold, nil},
		{kettles("first", 1), ledger.Sold, nil},
		{kettles("second", 1), "", ledger.ErrConditionFailed},
	} {
		got, err := s.PlaceWith(t.Context(), c.op, ticket(tables.TelemetryTable, "ann", 1))
		if got.State != c.state || !errors.Is(err, c.err) {
			t.Errorf("%s is %q, %v; want %q, %v", c.op.ID, got.State, err, c.state, c.err)
		}
	}
	s.has("kettle", 2)
	if own := tables.Dump(t, tables.TelemetryTable); !strings.Contains(own, `"bought":{"N":"1"}`) {
		t.Errorf("the caller's table holds %s", own)
	}
	s.place(kettles("second", 1), ledger.Sold) // its id was left unused
}

func TestOwnItemsShareTransactionsAndSpareTheirNeighbours(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		s, own := open(t, env.Tables), env.TelemetryTable
		s.restock("po", "kettle", 1000, 1)
		committest.Crowd(200, 200, func(_, n int) {
			committest.Must(s.PlaceWith(t.Context(), kettles(fmt.Sprint(n), 1), ticket(own, fmt.Sprint(n), 1)))
		})
		if got := env.DynamoDB.Usage(env.LedgerTable).Calls["TransactWriteItems"]; got > 10 {
			t.Errorf("200 orders took %d transactions", got)
		}

		cases := []struct {
			item types.TransactWriteItem
			err  error
		}{
			{ticket(own, "same customer", 99), nil},
			{ticket(own, "7", 1), ledger.ErrConditionFailed},
			{ticket("no-such-table", "ann", 1), writer.ErrNoTable},
			{types.TransactWriteItem{Put: &types.Put{TableName: &own, Item: writer.Attrs{"x": writer.Int(1)}}}, ledger.ErrInvalid},
			{types.TransactWriteItem{Put: &types.Put{}}, ledger.ErrInvalid},
		}
		committest.Crowd(30, 30, func(_, n int) {
			op := kettles(fmt.Sprint("mixed ", n), 1)
			if n >= 20 {
				s.place(op, ledger.Sold)
			} else if _, err := s.PlaceWith(t.Context(), op, cases[n%5].item); !errors.Is(err, cases[n%5].err) {
				t.Errorf("order %d: got %v, want %v", n, err, cases[n%5].err)
			}
		})
		s.has("kettle", 1000-200-10-4)
	})
}
