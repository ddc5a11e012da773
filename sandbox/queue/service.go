// Package queue models Amazon SQS: standard and FIFO queues, visibility,
// retention, redrive, limits and billing. [Service.Operations] speaks the JSON
// protocol; the methods of [Queue] do the same work without its cost.
//
// It runs no goroutine of its own. A queue catches up with the clock whenever it
// is used, so idle time is free, also under testing/synctest.
package queue

import (
	"cmp"
	"math/rand/v2"
	"path"
	"sync"
	"time"
)

// Limits of SQS.
const (
	MaxMessageBytes = 1 << 20 // of one message with its attributes, and of a whole batch
	MaxBatchEntries = 10
	MaxAttributes   = 10
	MaxInFlight     = 120_000
	MaxVisibility   = 12 * time.Hour
	MaxWait         = 20 * time.Second
	MaxDelay        = 15 * time.Minute
	DedupWindow     = 5 * time.Minute
	BilledBytes     = 64 << 10 // each started 64 KB of a call is one request
)

// DefaultBaseURL starts queue URLs unless [Config] names another.
const DefaultBaseURL = "http://sandbox.localhost"

// Config describes the service. The zero value answers at once.
type Config struct {
	Seed uint64
	// Latency is how long a call over the wire takes.
	Latency time.Duration
	// InFlightLimit replaces MaxInFlight, so that a small test can reach it.
	InFlightLimit int
	// BaseURL starts the URLs that the service hands out. Only the last path
	// element of a URL finds a queue.
	BaseURL string
	// CountLag makes GetQueueAttributes give counts that are from a half to the
	// whole of it old. AWS says a minute. With 0 they are exact.
	CountLag time.Duration
	// EmptyPolls is the chance that a ReceiveMessage with no wait finds nothing,
	// whatever the queue holds. A wait of n seconds divides it by n+1.
	EmptyPolls float64
}

// Faults are probabilities, from 0 to 1. FIFO queues neither repeat nor reorder.
type Faults struct {
	// Repeat delivers a message a second time under the same id: at once, and so
	// perhaps in the same batch, or up to five seconds later.
	Repeat float64
	// Reorder holds a message back for up to a second, so that others pass it.
	Reorder float64
	// FailedEntry fails one entry of a batch call, which still answers 200.
	FailedEntry float64
}

const (
	repeatWithin  = 5 * time.Second
	reorderWithin = time.Second
)

// Service is one account's queues. It is safe for concurrent use.
type Service struct {
	cfg Config

	mu     sync.Mutex // guards every queue too, since redrive spans two
	queues map[string]*Queue
	faults Faults
	rng    *rand.Rand
	serial uint64
}

// New returns a service with no queues.
func New(cfg Config) *Service {
	cfg.InFlightLimit = cmp.Or(cfg.InFlightLimit, MaxInFlight)
	cfg.BaseURL = cmp.Or(cfg.BaseURL, DefaultBaseURL)
	return &Service{cfg: cfg, queues: map[string]*Queue{}, rng: rand.New(rand.NewPCG(cfg.Seed, 0x535153))}
}

// BaseURL returns the start of every queue URL.
func (s *Service) BaseURL() string { return s.cfg.BaseURL }

// SetFaults replaces the faults in force.
func (s *Service) SetFaults(f Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = f
}

// Queue finds a queue by its name or URL. It returns nil if there is none.
func (s *Service) Queue(nameOrURL string) *Queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queues[path.Base(nameOrURL)]
}

func (s *Service) chance(p float64) bool { return p > 0 && s.rng.Float64() < p }

func (s *Service) within(d time.Duration) time.Duration {
	return time.Duration(s.rng.Int64N(int64(d))) + 1
}

func (s *Service) next() uint64 {
	s.serial++
	return s.serial
}
