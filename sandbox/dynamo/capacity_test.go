package dynamo_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/hotshard/hotshard/sandbox/dynamo"
)

// fill writes items of the given units to one key until it is throttled.
func (f fixture) fill(pk string, units int) (written int, err error) {
	for ; ; written += units {
		if err := f.put(sized(pk, 1, units<<10)); err != nil {
			return written, err
		}
	}
}

func TestPartitionServesAThousandUnitsAndBanksOneSecond(t *testing.T) {
	run(t, dynamo.Config{}, 0, func(f fixture) {
		time.Sleep(time.Hour)
		written, err := f.fill("hot", 100)
		f.want("units", written, 1000)
		throttle, ok := errors.AsType[*types.ThrottlingException](err)
		if !ok || *throttle.ThrottlingReasons[0].Reason != "TableWriteKeyRangeThroughputExceeded" {
			f.Fatalf("got %v", err)
		}
		f.want("reads are limited apart", len(f.get(key("hot", 1), true)), 3)
		f.want("a batch with nothing written", code(errorOf(f.batch(key("hot", 2), key("hot", 3)))), "ThrottlingException")
		left := must(f.batch(many(24, func(i int) item { return key(fmt.Sprint(i), 1) })...))
		f.want("only neighbours are handed back", left > 0 && left < 12, true)

		time.Sleep(500 * time.Millisecond)
		written, _ = f.fill("hot", 100)
		f.want("units after half a second", written, 500)
		u := f.Usage(table)
		var busiest dynamo.Load
		for _, load := range u.Seconds[0].Partitions {
			if load.WriteUnits > busiest.WriteUnits {
				busiest = load
			}
		}
		f.want("partitions, and the busiest", []any{u.Partitions, busiest}, []any{4, dynamo.Load{WriteUnits: 1500, ReadUnits: 25, ThrottledWrites: int64(4 + left)}})
	})
}

func TestOnDemandTableGrowsToTwiceItsPeakHalfAnHourLater(t *testing.T) {
	run(t, dynamo.Config{Unlimited: true}, 0, func(f fixture) {
		// A condition that fails is billed by the item's size, and is cheap to send.
		f.want("put", f.put(sized("a", 1, 350<<10)), nil)
		refused := &dynamodb.PutItemInput{TableName: new(table), Item: key("a", 1)}
		refused.ConditionExpression = new("attribute_not_exists(pk)")
		for range 400 { // 2,340 units a second, over the minute
			f.want("put", code(errorOf(f.db.PutItem(f.Context(), refused))), "ConditionalCheckFailedException")
		}
		time.Sleep(30 * time.Minute)
		f.want("partitions before", f.Usage(table).Partitions, 4)
		time.Sleep(time.Minute)
		f.want("partitions after", f.Usage(table).Partitions, 5)
	})
}

func TestPublishedLatenciesGrowWithSize(t *testing.T) {
	run(t, dynamo.Published(), 0, func(f fixture) {
		took := func(call func()) time.Duration {
			start := time.Now()
			call()
			return time.Since(start)
		}
		items := many(25, func(i int) item { return key(fmt.Sprint(i), 1) })
		transact := func(n int) {
			actions := many(n, func(i int) types.TransactWriteItem {
				return types.TransactWriteItem{Put: &types.Put{TableName: new(table), Item: items[i-1]}}
			})
			must(f.db.TransactWriteItems(f.Context(), &dynamodb.TransactWriteItemsInput{TransactItems: actions}))
		}
		f.want("a put", took(func() { _ = f.put(items[0]) }), "7.6ms")
		f.want("a batch of 25", took(func() { must(f.batch(items...)) }), "10ms")
		f.want("a transaction of 5", took(func() { transact(5) }), "25.3ms")
		f.want("a transaction of 25", took(func() { transact(25) }), "32.1ms")
	})
}

func TestLimitBankLeavesOnlyAHeadStart(t *testing.T) {
	run(t, dynamo.Config{}, 0, func(f fixture) {
		time.Sleep(time.Hour)
		f.want("limit", f.LimitBank(table, 100*time.Millisecond), nil)
		written, _ := f.fill("hot", 10)
		f.want("units", written, 100)
	})
}

func TestProvisionedTableBanksFiveMinutes(t *testing.T) {
	run(t, dynamo.Config{}, 2, func(f fixture) {
		time.Sleep(time.Hour)
		written, err := f.fill("a", 50)
		f.want("units", written, 600)
		throttle, ok := errors.AsType[*types.ProvisionedThroughputExceededException](err)
		if !ok || *throttle.ThrottlingReasons[0].Reason != "TableWriteProvisionedThroughputExceeded" {
			f.Fatalf("got %v", err)
		}
	})
}

func TestAutoScalingFollowsTheTableLateAndIgnoresAHotKey(t *testing.T) {
	run(t, dynamo.Config{}, 2, func(f fixture) {
		f.want("policy", f.AutoScale(table, dynamo.AutoScaling{Min: 1, Max: 100, Target: 0.5}), nil)
		start := time.Now()
		for range 3 {
			must(f.batch(sized("a", 1, 120<<10)))
			time.Sleep(time.Minute + time.Second)
		}
		time.Sleep(time.Hour)
		var changes []string
		for _, c := range f.Usage(table).Capacity {
			changes = append(changes, fmt.Sprint(c.Time.Sub(start), ":", c.WriteUnits))
		}
		f.want("capacity", changes, "[0s:2 4m0s:4 21m0s:1]")
	})
	run(t, dynamo.Config{}, 12000, func(f fixture) {
		f.want("policy", f.AutoScale(table, dynamo.AutoScaling{Min: 12000, Max: 40000, Target: 0.7}), nil)
		for range 5 {
			_, err := f.fill("hot", 250)
			f.want("error", code(err), "ProvisionedThroughputExceededException")
			time.Sleep(time.Minute)
		}
		u := f.Usage(table)
		f.want("partitions, capacities, throttles", []any{u.Partitions, len(u.Capacity), u.Throttles}, "[12 1 map[TableWriteKeyRangeThroughputExceeded:5]]")
	})
}
