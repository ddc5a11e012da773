package dynamo

import (
	"context"
	"sync"
	"time"

	"github.com/hotshard/hotshard/sandbox/dynamo/attr"
)

const streamRetention = 24 * time.Hour

// A Change is one record of a table's stream. Old or New is zero if the item is
// new or was deleted.
type Change struct {
	Sequence       int64
	At             time.Time
	Keys, Old, New attr.Item
}

// A Stream holds a table's changes for one reader, in one shard. It has no API
// of its own, since only Lambda reads it.
type Stream struct {
	arrived chan struct{}

	mu       sync.Mutex
	unread   []Change
	sequence int64
}

type streamInput struct {
	StreamEnabled  bool
	StreamViewType string
}

// newStream returns nil for a table that has none.
func newStream(in streamInput) (*Stream, error) {
	if !in.StreamEnabled {
		return nil, nil
	}
	if in.StreamViewType != "NEW_AND_OLD_IMAGES" {
		return nil, attr.Invalid("the sandbox implements only the StreamViewType NEW_AND_OLD_IMAGES")
	}
	return &Stream{arrived: make(chan struct{}, 1)}, nil
}

// Stream returns a table's stream, or nil if it has none.
func (s *Service) Stream(table string) *Stream {
	t, err := s.table(table)
	if err != nil {
		return nil
	}
	return t.stream
}

func (st *Stream) add(keyNames []string, old, next attr.Item, now time.Time) {
	keys := next
	if next == "" {
		keys = old
	}
	st.mu.Lock()
	defer st.mu.Unlock()
	for len(st.unread) > 0 && now.Sub(st.unread[0].At) > streamRetention {
		st.unread = st.unread[1:]
	}
	st.sequence++
	st.unread = append(st.unread, Change{st.sequence, now, keys.Only(keyNames), old, next})
	select {
	case st.arrived <- struct{}{}:
	default:
	}
}

// Read returns up to limit changes that it has not returned before. It waits
// until there is one, or returns none once ctx ends.
func (st *Stream) Read(ctx context.Context, limit int) []Change {
	for {
		st.mu.Lock()
		n := min(limit, len(st.unread))
		changes := st.unread[:n:n]
		st.unread = st.unread[n:]
		st.mu.Unlock()
		if n > 0 {
			return changes
		}
		select {
		case <-st.arrived:
		case <-ctx.Done():
			return nil
		}
	}
}
