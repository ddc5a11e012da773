package dynamo

import (
	"crypto/sha256"
	"time"
)

const (
	maxTokenLength = 36
	tokenLife      = 10 * time.Minute
)

// A token stands for a transaction that is running or has succeeded. A
// cancelled one leaves none.
type token struct {
	id      string
	request [sha256.Size]byte
	expires time.Time // zero while it runs
}

type tokens struct {
	byID     map[string]*token
	finished []*token // oldest first
}

func (ts *tokens) find(id string, now time.Time) *token {
	for len(ts.finished) > 0 && !ts.finished[0].expires.After(now) {
		delete(ts.byID, ts.finished[0].id)
		ts.finished[0], ts.finished = nil, ts.finished[1:]
	}
	return ts.byID[id]
}

func (ts *tokens) start(t *token) {
	if ts.byID == nil {
		ts.byID = map[string]*token{}
	}
	ts.byID[t.id] = t
}

func (ts *tokens) finish(t *token, now time.Time) {
	t.expires = now.Add(tokenLife)
	ts.finished = append(ts.finished, t)
}
