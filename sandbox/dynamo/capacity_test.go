package dynamo_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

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
