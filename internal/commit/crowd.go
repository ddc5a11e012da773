package commit

import (
	"sync"
	"time"
)

const (
	// crowdMemory is how long after its last use an inbox is still taken to be crowded.
	crowdMemory = 2 * time.Second
	// peekEvery is how often a process that keeps a shard busy looks at the lease.
	peekEvery = 200 * time.Millisecond
	// The first look for a receipt comes a little before the last one took, within these.
	shortestWait, longestWait = 50 * time.Millisecond, time.Second
)

// A Crowd is what a process knows of the others that wait in one inbox. The zero
// value knows of none. It is safe for concurrent use.
type Crowd struct {
	mu      sync.Mutex
	waiting int
	behind  bool // the holder gets no shard, or no capacity
	expires time.Time
	wait    time.Duration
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
	// At any moment, the holder has the entries of about half of those who use the inbox.
	return size > max(shards/2, 1) || size > 0 && c.behind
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
	c.wait = waited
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
	return min(max(c.wait*3/4, shortestWait), longestWait)
}

// shouldPeek notes that the process goes on alone, and reports whether it is
// time to look at the lease.
func (c *Crowd) shouldPeek() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	if now.Sub(c.alone) > peekEvery {
		c.peeked = now // a run of transactions begins
	}
	c.alone = now
	if now.Sub(c.peeked) < peekEvery {
		return false
	}
	c.peeked = now
	return true
}
