package mapping

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json"
)

// The pauses between retries are the model's own: AWS says only that it backs off.
const (
	firstShardRetry   = 250 * time.Millisecond
	longestShardRetry = time.Minute
)

// A shardRecord is a record of either kind of stream, as its event has it.
type shardRecord struct {
	sequence string
	text     []byte
}

// A shardReader invokes one instance with each batch of one shard in turn.
type shardReader struct {
	*runtime
	instance   instance
	maxRetries int
	// bisect halves a batch that fails as a whole, which uses up no retry.
	bisect bool
	// handled is told of the records that an invocation finished, and gaveUp of
	// those that ran out of retries.
	handled, gaveUp func([]shardRecord)
}

// deliver returns once the records are handled or given up. It goes on from the
// first record that a reply names as failed.
func (s *shardReader) deliver(records []shardRecord) {
	for retries := 0; len(records) > 0 && s.ctx.Err() == nil; retries++ {
		reply, err := s.invoke(&s.instance, shardPayload(records))
		if err != nil && s.bisect && len(records) > 1 {
			s.deliver(records[:len(records)/2])
			s.deliver(records[len(records)/2:])
			return
		}
		if err == nil {
			done := firstFailure(records, reply)
			s.handled(records[:done])
			records = records[done:]
		}
		if len(records) > 0 && retries == s.maxRetries {
			s.gaveUp(records)
			return
		}
		if len(records) > 0 {
			s.pause(min(firstShardRetry<<min(retries, 16), longestShardRetry))
		}
	}
}

// pause reports whether the mapping is still open after d.
func (r *runtime) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-r.ctx.Done():
		return false
	}
}

func shardPayload(records []shardRecord) []byte {
	payload := []byte(payloadStart)
	for i, r := range records {
		if i > 0 {
			payload = append(payload, ',')
		}
		payload = append(payload, r.text...)
	}
	return append(payload, payloadEnd...)
}

// firstFailure returns the index of the first record that must come again: 0 if
// the reply is malformed, or names a record that is not there.
func firstFailure(records []shardRecord, reply []byte) int {
	var response batchReply
	if json.Unmarshal(reply, &response) != nil {
		return 0
	}
	first := len(records)
	for _, failure := range response.Failures {
		i := slices.IndexFunc(records, func(r shardRecord) bool { return r.sequence == failure.ID })
		first = min(first, max(i, 0))
	}
	return first
}
