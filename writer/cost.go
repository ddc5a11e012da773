package writer

import (
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/hotshard/hotshard/internal/capacity"
)

// Cost is what some work took. Units whose reply was lost are not in it.
type Cost struct {
	WriteUnits float64 `json:"writeUnits"`
	ReadUnits  float64 `json:"readUnits"`
	// ThrottledWrites counts items each time DynamoDB refused them.
	ThrottledWrites int `json:"throttledWrites"`
}

// Add returns the sum of two costs.
func (c Cost) Add(d Cost) Cost {
	return Cost{c.WriteUnits + d.WriteUnits, c.ReadUnits + d.ReadUnits, c.ThrottledWrites + d.ThrottledWrites}
}

// Sub returns what c has grown by since the earlier total d.
func (c Cost) Sub(d Cost) Cost {
	return c.Add(Cost{-d.WriteUnits, -d.ReadUnits, -d.ThrottledWrites})
}

// Cost returns the total of all that w has done.
func (w *Writer) Cost() Cost {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.cost
}

func (w *Writer) spend(c Cost) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cost = w.cost.Add(c)
}

// consumed adds up the capacity that a reply reports.
func consumed(reports ...types.ConsumedCapacity) (units float64) {
	for _, r := range reports {
		units += aws.ToFloat64(r.CapacityUnits)
	}
	return units
}

func consumedOne(report *types.ConsumedCapacity) float64 {
	if report == nil {
		return 0
	}
	return consumed(*report)
}

// WriteUnits returns about what it costs to put or to delete items.
func WriteUnits(items ...Item) (units int) {
	for _, item := range items {
		units += writeUnits(item.Attrs)
	}
	return units
}

// writeUnits is what a put of item costs: its size in whole kilobytes.
func writeUnits(item Attrs) int { return capacity.WriteUnits(itemSize(item)) }

func itemSize(item Attrs) (size int) {
	for name, value := range item {
		size += len(name) + valueSize(value)
	}
	return size
}

func valueSize(value types.AttributeValue) (size int) {
	switch v := value.(type) {
	case *types.AttributeValueMemberS:
		return len(v.Value)
	case *types.AttributeValueMemberB:
		return len(v.Value)
	case *types.AttributeValueMemberN:
		return (len(strings.Trim(v.Value, "-0."))+1)/2 + 1
	case *types.AttributeValueMemberM:
		return 3 + len(v.Value) + itemSize(v.Value)
	case *types.AttributeValueMemberL:
		for _, element := range v.Value {
			size += 1 + valueSize(element)
		}
		return 3 + size
	}
	return 1 // true, false and null; hotshard stores no sets
}
