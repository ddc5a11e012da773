package inventory_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/hotshard/hotshard/internal/commit/committest"
	"github.com/hotshard/hotshard/inventory"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/sandbox/stack"
	"github.com/hotshard/hotshard/writer"
)

func TestHoldsOnAnIdleProductReturn(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		const holds = 2000 // more than a batch for each shard of the index
		s := open(t, env.Tables)
		s.restock("po", "kettle", holds, 0)
		committest.Crowd(500, holds, func(_, n int) { s.place(forAMinute(kettles(fmt.Sprint(n), 1)), ledger.Held) })

		sweeper := open(t, env.Tables)
		time.Sleep(59 * time.Second)
		sweeper.sweeps(inventory.Swept{})
		time.Sleep(time.Second)
		start := time.Now()
		sweeper.sweeps(inventory.Swept{Expired: holds})
		if took := time.Since(start); took > holds*committest.TransactionTime/20 {
			t.Errorf("the sweep took %v, so its transactions held under 20 holds", took)
		}
		sweeper.sweeps(inventory.Swept{})
		s.place(kettles("all", holds), ledger.Sold)
	})
}

func TestConfirmCountsFromWhenItWasSent(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		s := openWith(t, env.Tables, inventory.Config{SweepGrace: time.Hour})
		s.restock("po", "kettle", 3, 0)
		inTime := s.place(forAMinute(kettles("in time", 1)), ledger.Held)
		late := s.place(forAMinute(kettles("late", 1)), ledger.Held)
		s.place(forAMinute(kettles("never", 1)), ledger.Held)
		time.Sleep(time.Hour)
		s.sweeps(inventory.Swept{})

		if got, err := s.Confirm(t.Context(), ledger.Op{ID: inTime.ID, Sent: inTime.Expires.Add(-1)}); got.State != ledger.Sold || err != nil {
			t.Errorf("sent just in time: %q, %v", got.State, err)
		}
		if got, err := s.Confirm(t.Context(), ledger.Op{ID: late.ID, Sent: late.Expires}); got.State != ledger.Expired || !errors.Is(err, ledger.ErrNotHeld) {
			t.Errorf("sent at the deadline: %q, %v", got.State, err)
		}
		time.Sleep(time.Minute)
		s.sweeps(inventory.Swept{Expired: 1})
		s.has("kettle", 2)
	})
}

func TestOneEndingWins(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		shops := []shop{open(t, env.Tables), open(t, env.Tables), open(t, env.Tables)}
		shops[0].restock("po", "kettle", 100, 0)
		available, endings := int64(100), map[ledger.State]bool{}
		for round := range 9 {
			hold := shops[0].place(forAMinute(kettles(fmt.Sprint(round), 1)), ledger.Held)
			op := ledger.Op{ID: hold.ID, Sent: time.Now()}
			time.Sleep(time.Minute)
			var racers sync.WaitGroup
			var answers [6]ledger.Order
			for i := range answers {
				racers.Go(func() {
					time.Sleep(time.Duration((i+round)%3*round) * 2 * time.Millisecond)
					switch s := shops[(i+i/3)%3]; i % 3 {
					case 0:
						answers[i], _ = s.Confirm(t.Context(), op)
					case 1:
						answers[i], _ = s.Release(t.Context(), op)
					default:
						committest.Must(s.Sweep(t.Context()))
						answers[i], _ = s.Order(t.Context(), op.ID)
					}
				})
			}
			racers.Wait()
			for _, answer := range answers {
				if answer.State != answers[0].State || answer.State == ledger.Held {
					t.Fatalf("one hold ended as %+v", answers)
				}
			}
			if endings[answers[0].State] = true; answers[0].State == ledger.Sold {
				available--
			}
			shops[0].has("kettle", available)
		}
		if len(endings) != 3 {
			t.Errorf("only %v ever won", endings)
		}
	})
}

func TestSweepDoesNotTrustALaggingIndex(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := open(t, sandboxtest.New(t, model.Config{DynamoDB: dynamo.Config{StaleFor: 10 * time.Second}}).Tables)
		s.restock("po", "kettle", 1, 0)
		s.place(forAMinute(kettles("o", 1)), ledger.Held)
		time.Sleep(59 * time.Second)
		committest.Must(s.Confirm(t.Context(), ledger.Op{ID: "o"}))
		time.Sleep(time.Second)
		s.sweeps(inventory.Swept{})
		s.has("kettle", 0)
	})
}

func TestSweepGoesOnPastAStuckHold(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		s := open(t, env.Tables)
		for _, sku := range []string{"kettle", "cup"} {
			s.restock("po", sku, 1, 0)
			s.place(forAMinute(order(sku, item(sku, 1))), ledger.Held)
		}
		time.Sleep(time.Minute)
		env.DynamoDB.SetFaults(dynamo.Faults{ThrottleKey: func(_, pk string, write bool) bool { return write && pk == "kettle#0" }})
		if got, err := s.Sweep(t.Context()); got != (inventory.Swept{Expired: 1, Overdue: 1}) || !errors.Is(err, writer.ErrThrottled) {
			t.Errorf("swept %+v, %v", got, err)
		}
		env.DynamoDB.SetFaults(dynamo.Faults{})
		s.sweeps(inventory.Swept{Expired: 1})
	})
}

func TestHoldsInTheUsersOwnTable(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		key := func(name string, kind types.KeyType) types.KeySchemaElement {
			return types.KeySchemaElement{AttributeName: &name, KeyType: kind}
		}
		in := env.Stack.Tables[stack.LedgerTable].Input
		in.TableName, in.KeySchema = new("own"), []types.KeySchemaElement{key("PK", types.KeyTypeHash), key("SK", types.KeyTypeRange)}
		in.GlobalSecondaryIndexes[0].IndexName = new("GSI7")
		for i, d := range in.AttributeDefinitions {
			if name := *d.AttributeName; name == "pk" || name == "sk" {
				in.AttributeDefinitions[i].AttributeName = new(strings.ToUpper(name))
			}
		}
		committest.Must(dynamodb.NewFromConfig(env.AWS).CreateTable(t.Context(), &in))

		var shops []shop
		for _, prefix := range []string{"a/", "b/"} {
			cfg := inventory.Config{Schema: writer.Schema{PartitionKey: "PK", SortKey: "SK", Prefix: prefix}, HoldIndex: "GSI7"}
			s := openWith(t, sandboxtest.Tables{AWS: env.AWS, LedgerTable: "own"}, cfg)
			s.restock("po", "kettle", 1, 0)
			s.place(forAMinute(kettles("o#order", 1)), ledger.Held)
			shops = append(shops, s)
		}
		time.Sleep(time.Minute)
		shops[0].sweeps(inventory.Swept{Expired: 1})
		shops[0].has("kettle", 1)
		shops[1].has("kettle", 0)
	})
}
