package aggregator

import (
	"slices"
	"strings"
	"time"
)

// An Unshare takes some readings out of pages, for a reader of many devices.
type Unshare struct {
	// Now decides what has expired.
	Now time.Time
	// Keep says which devices are wanted.
	Keep func(device string) bool
	// First and Last bound the times that are wanted, in nanoseconds since 1970.
	First, Last int64
}

// Unshared is what an [Unshare] found. It holds on to no page.
type Unshared struct {
	// Chunks have the readings, in a tenth of the memory that they take decoded.
	Chunks []Chunk
	// Traced are the devices whose own chunks have readings from First on.
	Traced []string
	// Damage has an error at the index of each page that could not be read.
	Damage map[int]error
}

// Read reads pages, or the pages of a roster.
func (u Unshare) Read(pages []Page) Unshared {
	out := Unshared{Damage: map[int]error{}}
	var rows []row
	for i, p := range pages {
		own, err := p.rowsOf(u.Keep, u.Now)
		if err != nil {
			out.Damage[i] = err
		}
		unwanted := func(r row) bool { return r.nanos < u.First || r.nanos > u.Last && !r.trace }
		rows = append(rows, slices.DeleteFunc(own, unwanted)...)
	}
	p := newPacker(Day, false)
	defer p.release()
	for _, d := range groupByDevice(rows) {
		id, first := strings.Clone(d.id), len(p.chunks)
		byTerms, traces := separate(d.rows)
		for _, alike := range byTerms {
			p.pack(alike)
		}
		for i := first; i < len(p.chunks); i++ {
			p.chunks[i].Device = id
		}
		if len(traces) > 0 {
			out.Traced = append(out.Traced, id)
		}
	}
	out.Chunks = p.chunks
	return out
}
