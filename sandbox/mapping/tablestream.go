package mapping

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/sandbox/dynamo/attr"
)

const (
	// tablePoll is how often Lambda looks at a shard of a table's stream.
	tablePoll = 250 * time.Millisecond
	// longestTableRetry is the model's own: AWS says only that it backs off.
	longestTableRetry = time.Minute
)

// TableStreamConfig describes a function on a table's stream. Stream, New and BatchSize are required.
type TableStreamConfig struct {
	Stream *dynamo.Stream
	New    Factory
	// Timeout is the function's; 3 s.
	Timeout               time.Duration
	BatchSize, MaxRetries int
	// Filters are patterns, of which a record must match one. They may use only exact values.
	Filters []string
	// OnFailure gets the payload of the records that ran out of retries.
	OnFailure func(payload []byte)
	// Seed decides the faults.
	Seed uint64
}

// TableStream invokes one instance with each batch in turn. It goes on from the
// first record that a reply names as failed, and does not bisect a batch.
type TableStream struct {
	*runtime
	cfg     TableStreamConfig
	filters []map[string]any
}

// StartTableStream starts reading at the oldest change.
func StartTableStream(cfg TableStreamConfig) (*TableStream, error) {
	if cfg.Stream == nil || cfg.New == nil || cfg.BatchSize < 1 {
		return nil, errors.New("table stream: Stream, New and BatchSize are required")
	}
	filters := make([]map[string]any, len(cfg.Filters))
	for i, pattern := range cfg.Filters {
		if err := json.Unmarshal([]byte(pattern), &filters[i]); err != nil {
			return nil, fmt.Errorf("table stream: filter %s: %w", pattern, err)
		}
	}
	s := &TableStream{newRuntime(cfg.New, cmp.Or(cfg.Timeout, defaultTimeout), cfg.Seed), cfg, filters}
	s.running.Go(func() {
		var in instance
		defer in.discard()
		for s.pause(tablePoll) {
			for more := true; more; {
				changes := cfg.Stream.Read(s.ctx, cfg.BatchSize)
				s.deliver(&in, s.recordsOf(changes))
				more = len(changes) == cfg.BatchSize
			}
		}
	})
	return s, nil
}

// pause reports whether the mapping is still open after d.
func (s *TableStream) pause(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-s.ctx.Done():
		return false
	}
}

type tableRecord struct {
	sequence string
	text     jsontext.Value
}

func (s *TableStream) recordsOf(changes []dynamo.Change) (records []tableRecord) {
	for _, c := range changes {
		r := encodeChange(c)
		var record any
		_ = json.Unmarshal(r.text, &record) // it was just encoded
		matched := slices.ContainsFunc(s.filters, func(pattern map[string]any) bool { return matches(pattern, record) })
		if matched || len(s.filters) == 0 {
			records = append(records, r)
		}
	}
	return records
}

func encodeChange(c dynamo.Change) tableRecord {
	name := "MODIFY"
	if c.Old == "" {
		name = "INSERT"
	} else if c.New == "" {
		name = "REMOVE"
	}
	sequence := fmt.Sprintf("%021d", c.Sequence)
	text, _ := json.Marshal(map[string]any{ // stored items always encode
		"eventID": sequence, "eventName": name, "eventSource": "aws:dynamodb",
		"dynamodb": struct {
			ApproximateCreationDateTime    int64
			Keys, OldImage, NewImage       attr.Item `json:",omitzero"`
			SequenceNumber, StreamViewType string
		}{c.At.Unix(), c.Keys, c.Old, c.New, sequence, "NEW_AND_OLD_IMAGES"},
	})
	return tableRecord{sequence, text}
}

// matches reports whether a value has each member of a pattern, or is one of a pattern's strings.
func matches(pattern, value any) bool {
	if choices, ok := pattern.([]any); ok {
		text, isText := value.(string)
		return isText && slices.Contains(choices, any(text))
	}
	members, isObject := pattern.(map[string]any)
	object, _ := value.(map[string]any)
	for name, inner := range members {
		if !matches(inner, object[name]) {
			return false
		}
	}
	return isObject
}

// deliver returns once the records are handled or given up.
func (s *TableStream) deliver(in *instance, records []tableRecord) {
	for retries := 0; len(records) > 0; retries++ {
		reply, err := s.invoke(in, tablePayload(records))
		if err == nil {
			records = fromFirstFailure(records, reply)
		}
		switch {
		case len(records) == 0:
		case retries == s.cfg.MaxRetries:
			if s.cfg.OnFailure != nil {
				s.cfg.OnFailure(tablePayload(records))
			}
			return
		case !s.pause(min(tablePoll<<min(retries, 16), longestTableRetry)):
			return
		}
	}
}

func tablePayload(records []tableRecord) []byte {
	var payload struct{ Records []jsontext.Value }
	for _, r := range records {
		payload.Records = append(payload.Records, r.text)
	}
	text, _ := json.Marshal(payload) // each record is JSON
	return text
}

// fromFirstFailure returns the records that must come again: all of them if the
// reply is malformed, or names a record that is not there.
func fromFirstFailure(records []tableRecord, reply []byte) []tableRecord {
	var response struct {
		Failures []struct {
			ID string `json:"itemIdentifier"`
		} `json:"batchItemFailures"`
	}
	if json.Unmarshal(reply, &response) != nil {
		return records
	}
	first := len(records)
	for _, failure := range response.Failures {
		i := slices.IndexFunc(records, func(r tableRecord) bool { return r.sequence == failure.ID })
		first = min(first, max(i, 0))
	}
	return records[first:]
}
