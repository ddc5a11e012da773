// Package price holds the AWS prices behind every cost that loadgen reports.
// They are list prices for us-east-1, with no free tier; docs/cost.md dates them.
package price

// Prices in US dollars.
const (
	WriteUnit      = 0.625 / million // DynamoDB on demand, November 2024
	ReadUnit       = 0.125 / million
	QueueRequest   = 0.40 / million // SQS standard, June 2026
	Invocation     = 0.20 / million // Lambda on arm64, July 2024
	GigabyteSecond = 0.0000133334
)

const million = 1e6

// Usage is what some work was billed for.
type Usage struct {
	WriteUnits, ReadUnits        float64
	QueueRequests                float64
	Invocations, GigabyteSeconds float64
}

// Add returns the sum of two usages.
func (u Usage) Add(v Usage) Usage {
	return Usage{
		u.WriteUnits + v.WriteUnits, u.ReadUnits + v.ReadUnits, u.QueueRequests + v.QueueRequests,
		u.Invocations + v.Invocations, u.GigabyteSeconds + v.GigabyteSeconds,
	}
}

// Sub returns u without v.
func (u Usage) Sub(v Usage) Usage { return u.Add(v.Times(-1)) }

// Times returns k times u.
func (u Usage) Times(k float64) Usage {
	return Usage{k * u.WriteUnits, k * u.ReadUnits, k * u.QueueRequests, k * u.Invocations, k * u.GigabyteSeconds}
}

// Cost is US dollars by service.
type Cost struct {
	DynamoDB float64 `json:"dynamodb"`
	SQS      float64 `json:"sqs"`
	Lambda   float64 `json:"lambda"`
}

// Cost prices u.
func (u Usage) Cost() Cost {
	return Cost{
		DynamoDB: u.WriteUnits*WriteUnit + u.ReadUnits*ReadUnit,
		SQS:      u.QueueRequests * QueueRequest,
		Lambda:   u.Invocations*Invocation + u.GigabyteSeconds*GigabyteSecond,
	}
}

// PerMillion returns the cost of a million things, if c is that of n. It is zero
// if n is.
func (c Cost) PerMillion(n int) Cost {
	if n == 0 {
		return Cost{}
	}
	scale := million / float64(n)
	return Cost{c.DynamoDB * scale, c.SQS * scale, c.Lambda * scale}
}

// Total sums the services.
func (c Cost) Total() float64 { return c.DynamoDB + c.SQS + c.Lambda }
