package queues

import (
	"math"
	"time"
)

// A StreamRecord is the member "kinesis" of a record in Lambda's event.
type StreamRecord struct {
	Data           []byte  `json:"data"`
	SequenceNumber string  `json:"sequenceNumber"`
	Arrival        float64 `json:"approximateArrivalTimestamp"` // in seconds since 1970
}

// Origin returns the record's origin. Its eventID is its shard and sequence number.
func (r *StreamRecord) Origin(eventID string) Origin {
	sent := time.UnixMilli(int64(math.Round(r.Arrival * 1000))).UTC()
	return Origin{ID: eventID, Sent: sent, Queue: Telemetry, Stream: true}
}
