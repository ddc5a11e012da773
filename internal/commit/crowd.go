package commit

import (
	"sync"
	"time"
)

const (
	// crowdMemory is how long after its last use an inbox is still taken to be crowded.
	crowdMemory = 10 * time.Second
	// peekEvery is how often a process that keeps a shard busy looks at the lease.
	peekEvery = 200 * time.Millisecond
	// The first look for a receipt comes a little before one usually takes, within these.
	shortestWait, longestWait = 50 * time.Millisecond, time.Second
)

// A Crowd is what a process knows of the others that wait in one inbox. The zero
// value knows of none. It is safe for concurrent use.
type Crowd struct {
	mu      sync.Mutex
	waiting int
	behind  bool // the holder gets no shard, or no capacity
	expires time.Time
	waits   [2]time.Duration // the last two
	// When this process last went on alone, and last looked at the lease meanwhile.
	alone, peeked time.Time
}

// Known reports whether others were lately seen to wait.
func (c *Crowd) Known() bool { return c.size() > 0 }

func (c *Crowd) size() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().After(c.expires) {
		return 0
	}
	return c.waiting
}

// outnumbers reports whether so many shards are too few for each process to go on alone.
func (c *Crowd) outnumbers(shards int) bool {
	size := c.size()
	c.mu.Lock()
	defer c.mu.Unlock()
	return size > max(shards, 1) || size > 0 && c.behind
}

func (c *Crowd) learn(l lease) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waiting, c.expires = l.waiting, l.until.Add(crowdMemory)
	c.behind = l.behind
}

func (c *Crowd) noteWait(waited time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waits = [2]time.Duration{waited, c.waits[0]}
	if now := time.Now(); now.Before(c.expires) {
		c.expires = now.Add(crowdMemory)
	}
}

// firstPause is zero unless the inbox is crowded, since it may have no holder.
func (c *Crowd) firstPause(shards int) time.Duration {
	if !c.outnumbers(shards) {
		return 0
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	usual := min(c.waits[0], c.waits[1])
	return min(max(usual*3/4, shortestWait), longestWait)
}

// untilPeek notes that an operation goes on alone, and returns when it should look
// at the lease: at once if it is the first, or one of a long run; else if it is slow.
func (c *Crowd) untilPeek() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if !c.alone.IsZero() && now.Sub(c.alone) > peekEvery {
		c.peeked = now // a run of transactions begins
	}
	c.alone = now
	if now.Sub(c.peeked) < peekEvery {
		return peekEvery
	}
	c.peeked = now
	return 0
}
