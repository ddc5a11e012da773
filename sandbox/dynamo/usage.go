package dynamo

import "time"

// Usage is what one table has been asked to do since it was created.
type Usage struct {
	// WriteUnits and ReadUnits are billed units, those of indexes included.
	WriteUnits, ReadUnits float64
	// Writes and Reads count items attempted. A Query or Scan page is one read.
	Writes, Reads int64
	// ThrottledWrites and ThrottledReads count the attempts that were throttled.
	ThrottledWrites, ThrottledReads int64
	// Throttles splits them by reason, such as "TableWriteKeyRangeThroughputExceeded".
	Throttles map[string]int64
	// Unprocessed counts the items that Faults.Unprocessed handed back.
	Unprocessed int64
	// Conflicts counts items refused because a transaction held them.
	Conflicts int64
	// Calls counts valid item requests by operation, such as "PutItem".
	Calls map[string]int64
	// Items is how many items the table holds, and Partitions how many partitions.
	Items, Partitions int
	// Seconds covers the last hour, oldest first. Idle seconds are left out.
	Seconds []Second
	// Capacity lists each change of provisioned capacity. It is empty on demand.
	Capacity []Capacity
}

// Second is one second of a table's load, by partition.
type Second struct {
	Time       time.Time
	Partitions []Load
}

// Load is what a partition served and refused.
type Load struct {
	WriteUnits, ReadUnits           float64
	ThrottledWrites, ThrottledReads int64
}

// Capacity is a table's provisioned units a second from Time on.
type Capacity struct {
	Time                  time.Time
	WriteUnits, ReadUnits int
}
