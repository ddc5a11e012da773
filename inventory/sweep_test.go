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

func TestAConfirmWinsHoweverLateItIs(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		s := openWith(t, env.Tables, inventory.Config{SweepGrace: time.Hour})
		s.restock("po", "kettle", 4, 0)
		for _, id := range []string{"overdue", "revived", "lost", "given up"} {
			s.place(forAMinute(kettles(id, 1)), ledger.Held)
		}
		time.Sleep(time.Hour)
		s.sweeps(inventory.Swept{})
		s.confirm("overdue", ledger.Sold)
		time.Sleep(time.Minute)
		s.sweeps(inventory.Swept{Expired: 3})
		s.extend("x", "revived", 60, ledger.ErrNotHeld)
		s.takeBack("r", "revived", ledger.ErrUndecided)
		s.confirm("revived", ledger.Sold)

		if got, err := s.Release(t.Context(), ledger.Op{ID: "given up"}); got.State != ledger.Expired || got.Revivable {
			t.Errorf("released as %+v, %v", got, err)
		}
		s.confirm("given up", ledger.Expired)

		s.place(kettles("another buyer", 2), ledger.Sold)
		if _, err := s.Confirm(t.Context(), ledger.Op{ID: "lost", Tentative: true}); !errors.Is(err, ledger.ErrShortForNow) {
			t.Errorf("a tentative confirm: %v", err)
		}
		if got := s.confirm("lost", ledger.Expired); got.Short != "kettle" || got.Revivable {
			t.Errorf("lost as %+v", got)
		}
		s.restock("po-2", "kettle", 5, 0)
		s.confirm("lost", ledger.Expired) // its buyer has been refunded
		s.has("kettle", 5)
		s.balances()
	})
}

func TestAnExtensionBeatsASweepThatHasReadTheHold(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		s := open(t, env.Tables)
		s.restock("po", "kettle", 1, 0)
		s.place(forAMinute(kettles("o", 1)), ledger.Held)
		for _, id := range []string{"first", "second"} { // the second leaves the stored state as it was
			time.Sleep(time.Minute)
			sweeper := openBehind(t, env, onFirst("TransactWriteItems", func(next func() error) error {
				s.extend(id, "o", 60, nil)
				return next()
			}))
			sweeper.sweeps(inventory.Swept{})
		}
		s.has("kettle", 0)
		time.Sleep(time.Minute)
		s.sweeps(inventory.Swept{Expired: 1})
	})
}

func TestASweepWaitsForTheSlowestQueueButNotForGood(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		s, consumers := open(t, env.Tables), []shop{open(t, env.Tables), open(t, env.Tables)}
		expires := func(want int) {
			t.Helper()
			if got, err := s.Sweep(t.Context()); err != nil || got.Expired != want {
				t.Errorf("swept %+v, %v; want %d", got, err, want)
			}
		}
		s.restock("po", "kettle", 2, 0)
		first := s.place(forAMinute(kettles("first", 1)), ledger.Held)
		committest.Must(0, s.Drained(t.Context(), "ledger", time.Time{}))
		time.Sleep(10 * time.Minute)
		committest.Must(0, s.Drained(t.Context(), "fair", time.Now()))
		expires(0)

		// One consumer has passed the deadline, but the other then gets an older message.
		committest.Must(0, consumers[0].Consuming(t.Context(), "ledger", time.Now()))
		expires(0)
		time.Sleep(time.Minute)
		committest.Must(0, consumers[1].Consuming(t.Context(), "ledger", first.PlacedAt))
		for _, want := range []int{0, 1} {
			time.Sleep(inventory.MaxRedelivery)
			committest.Must(0, consumers[0].Consuming(t.Context(), "ledger", time.Now()))
			expires(want)
		}

		s.place(forAMinute(kettles("second", 1)), ledger.Held)
		time.Sleep(inventory.MaxQueueWait)
		expires(0)
		time.Sleep(time.Minute)
		expires(1)
	})
}

func TestOneEndingWins(t *testing.T) {
	committest.Virtual(t, func(t *testing.T, env *sandboxtest.Env) {
		shops := []shop{open(t, env.Tables), open(t, env.Tables), open(t, env.Tables)}
		shops[0].restock("po", "kettle", 100, 0)
		available, endings := int64(100), map[ledger.State]bool{}
		for round := range 9 {
			hold := shops[0].place(forAMinute(kettles(fmt.Sprint(round), 1)), ledger.Held)
			op := ledger.Op{ID: hold.ID}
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
			// Whichever came first, the confirms and the releases agree on the end.
			last := committest.Must(shops[0].Order(t.Context(), op.ID))
			for i, answer := range answers {
				if answer.State == ledger.Held || i%3 != 2 && answer.State != last.State {
					t.Fatalf("one hold ended as %+v", answers)
				}
			}
			endings[last.State] = true
			if last.State == ledger.Sold {
				available--
			}
			shops[0].has("kettle", available)
		}
		if !endings[ledger.Sold] || !endings[ledger.Released] {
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
