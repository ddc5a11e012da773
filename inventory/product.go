package inventory

import (
	"context"
	"math/big"
	"time"

	"github.com/hotshard/hotshard/internal/commit"
	"github.com/hotshard/hotshard/writer"
)

// How old a reading must be for one failed transaction to prompt another, which
// finds that the product has sold out, or has been given more buckets.
const (
	rereadAfterMiss    = time.Second
	rereadAfterSetback = 10 * time.Second
)

// product is what this process knows of one. The store's lock guards it.
type product struct {
	sku string
	// turn is held by the round that is choosing buckets, or waiting for some.
	turn  chan struct{}
	cells commit.Cells
	crowd commit.Crowd

	// believed guides the choice of buckets. It may be wrong either way: the
	// buckets' conditions stop a sale, and only a proof refuses one.
	believed []belief
	// misled counts the jobs that wrong beliefs have sent back since the last read.
	misled int
	stale  bool

	// found is when the product was first seen to exist.
	found tick
	last  reading
	proof proof
}

type belief struct {
	units   int64
	changed tick
}

// A reading is a consistent read of all buckets, but not a snapshot of them.
type reading struct {
	began   tick // 0 if there has been none
	at      time.Time
	buckets []bucket
}

// A proof says that at one instant, no more than atMost units were available.
// It can refuse any job that had arrived by then.
type proof struct {
	instant tick
	atMost  *big.Int
}

// prove bounds the stock at the instant when second began, given a first
// reading that had ended by then.
//
// The sum of one reading bounds nothing: a bucket may gain a unit just after it
// is read, and another lose its last just before. But between two readings a
// bucket holds at most what it had at the first, and what it gained until the
// second. A bucket that the second reading lacks did not exist yet.
func prove(first, second reading) proof {
	atMost := new(big.Int)
	for n, b := range second.buckets {
		atMost.Add(atMost, b.gained)
		if n < len(first.buckets) {
			atMost.Sub(atMost, first.buckets[n].gained).Add(atMost, big.NewInt(first.buckets[n].available))
		}
	}
	return proof{instant: second.began, atMost: atMost}
}

// refuses reports whether quantity units were lacking at an instant after since.
func (p proof) refuses(since tick, quantity int64) bool {
	return p.instant > since && p.atMost.IsInt64() && p.atMost.Int64() < quantity
}

func newProduct(sku string) *product {
	return &product{sku: sku, turn: make(chan struct{}, 1), stale: true}
}

// readSince reports whether the last reading began after t.
func (p *product) readSince(t tick) bool { return p.last.began > t }

func (p *product) available() (units int64) {
	for _, b := range p.believed {
		units += b.units
	}
	return units
}

func (p *product) added() (units int64) {
	for _, b := range p.last.buckets {
		units += b.added
	}
	return units
}

func (p *product) grow(width int) {
	p.believed = append(p.believed, make([]belief, max(width-len(p.believed), 0))...)
}

// read refreshes products, and returns the errors of those that it could not.
func (s *Store) read(ctx context.Context, products []*product) map[*product]error {
	skus, earlier := make([]string, len(products)), make([]reading, len(products))
	s.mu.Lock()
	for i, p := range products {
		skus[i], earlier[i] = p.sku, p.last
	}
	began := s.now()
	s.mu.Unlock()

	failures := map[*product]error{}
	for i, r := range s.buckets.Read(ctx, skus...) {
		buckets, err := s.decodeBuckets(r)
		if err != nil {
			failures[products[i]] = err
			continue
		}
		s.mu.Lock()
		if len(buckets) > 0 && products[i].found == 0 {
			products[i].found = s.now()
		}
		products[i].learn(earlier[i], reading{began: began, at: time.Now(), buckets: buckets})
		s.mu.Unlock()
	}
	return failures
}

func (p *product) learn(earlier, r reading) {
	if p.readSince(r.began) {
		return
	}
	p.last, p.proof, p.stale, p.misled = r, prove(earlier, r), false, 0
	p.grow(len(r.buckets))
	for n, b := range r.buckets {
		// Of two figures that raced, keep the lower. Believing too little costs
		// a read, and believing too much a cancelled transaction.
		if believed := &p.believed[n]; believed.changed < r.began || b.available < believed.units {
			believed.units = b.available
		}
	}
}

// settle frees bucket n after a transaction of so many jobs, and corrects the
// belief about it. It needs the store's lock.
func (s *Store) settle(p *product, n int, c change, applied bool, reason writer.Reason, jobs int) {
	p.cells.Return(n, applied, reason.Code)
	switch {
	case applied:
		p.grow(n + 1)
		p.believed[n] = belief{min(max(p.believed[n].units+c.gained-c.taken, 0), MaxStock), s.now()}
	case reason.Code == writer.ConditionFailed:
		b, err := s.decodeBucket(reason.Old)
		p.grow(n + 1)
		p.believed[n] = belief{b.available, s.now()}
		// One miss on a recent reading says little about the other buckets.
		p.misled += jobs
		outdated := p.misled > 1 || time.Since(p.last.at) > rereadAfterMiss
		unexplained := err != nil || b.available >= c.taken // damage or an overflow, which a read reports
		p.stale = p.stale || outdated || unexplained
	case reason.Code != writer.None && time.Since(p.last.at) > rereadAfterSetback:
		p.stale = true
	}
}
