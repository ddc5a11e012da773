package aggregator

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/hotshard/hotshard/event"
)

// A tree is a table in memory.
type tree struct {
	pages, rosters map[Node][]Page
	chunks         map[string][]Chunk
}

func newTree() *tree { return &tree{map[Node][]Page{}, map[Node][]Page{}, map[string][]Chunk{}} }

func (tr *tree) store(chunks []Chunk, pages []Page) {
	for _, c := range chunks {
		tr.chunks[c.Device] = append(tr.chunks[c.Device], c)
	}
	for _, p := range pages {
		tr.pages[p.Node] = append(tr.pages[p.Node], p)
	}
}

// fold folds a node. If it dies, it has stored its result and deleted nothing.
func (tr *tree) fold(t testing.TB, f Fold, dies bool) {
	t.Helper()
	out := f.Merge(tr.pages[f.Node], tr.rosters[f.Node])
	if len(out.Damage)+len(out.RosterDamage) > 0 {
		t.Fatal(out.Damage, out.RosterDamage)
	}
	for _, p := range out.Pages {
		if !f.Node.Owns(p.Node) || p.Node == f.Node {
			t.Fatalf("a fold of %q wrote to %q", f.Node, p.Node)
		}
	}
	tr.store(out.Chunks, out.Pages)
	if !dies {
		delete(tr.pages, f.Node)
		if out.RosterConsumed {
			delete(tr.rosters, f.Node)
		}
	}
	tr.rosters[f.Node] = append(tr.rosters[f.Node], out.Roster...)
}

func (tr *tree) readings(t testing.TB, device string) []event.Event {
	t.Helper()
	chunks := slices.Clone(tr.chunks[device])
	for depth := range LeafDepth + 1 {
		for _, p := range tr.pages[LeafOf(device).Ancestor(depth)] {
			own, err := p.Chunks(device, epoch)
			if err != nil {
				t.Fatal(err)
			}
			chunks = append(chunks, own...)
		}
	}
	return collect(t, Distinct(Stream(chunks)))
}

// traces returns what the pages and rosters say that each device last reported.
func (tr *tree) traces(t testing.TB) map[string][]row {
	t.Helper()
	all := slices.Concat(slices.Concat(slices.Collect(maps.Values(tr.pages))...),
		slices.Concat(slices.Collect(maps.Values(tr.rosters))...))
	rows, damage := Fold{Now: epoch}.read(all, new(int))
	if len(damage) > 0 {
		t.Fatal(damage)
	}
	traces := map[string][]row{}
	for _, d := range groupByDevice(rows) {
		sortByTime(d.rows)
		traces[d.id] = tracesOf(d.rows)
	}
	return traces
}

func printed(events []event.Event) (lines []string) {
	for _, e := range events {
		lines = append(lines, fmt.Sprint(string(e.AppendJSON(nil)), e.Order))
	}
	return lines
}

// lastValues returns each name's last value among events, which are in order.
func lastValues(events []event.Event) map[string]string {
	last := map[string]string{}
	for _, e := range events {
		last["(seen)"] = e.Time.String()
		for _, v := range e.Values {
			last[v.Name] = v.JSON
		}
	}
	return last
}

func eventsOf(rows []row) (events []event.Event) {
	for _, r := range rows {
		events = append(events, *r.Event)
	}
	return events
}

func TestSharingAndFoldingChangeNoAnswer(t *testing.T) {
	for seed := range uint64(20) {
		r := rand.New(rand.NewPCG(seed, 1))
		gap := []time.Duration{1, 50 * time.Millisecond, 5 * time.Minute, 3 * time.Hour}[seed%4]
		slot := []time.Duration{0, 0, time.Second / 3}[seed%3]
		devices := 1 + r.IntN(700)
		sent := map[string][]modelled{}
		var events []event.Event
		for range 1 + r.IntN(1500) {
			m := randomReading(r, gap)
			m.Device = fmt.Sprint("d\"", r.IntN(1+r.IntN(devices))*r.IntN(2)) // one of them is loud
			sent[m.Device] = append(sent[m.Device], m)
			events = append(events, slices.Repeat([]event.Event{m.Event}, 1+r.IntN(2))...)
		}
		r.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })

		tr := newTree()
		for len(events) > 0 {
			batch := events[:1+r.IntN(len(events))]
			events = events[len(batch):]
			shared := Share(batch, Options{Slot: slot, Expires: epoch.AddDate(0, 0, 1+r.IntN(2))}, r.IntN(2))
			covered := map[int]bool{}
			for _, p := range shared.Pages {
				for _, i := range p.Sources {
					covered[i] = true
				}
			}
			if len(covered) != len(batch) {
				t.Fatalf("seed %d: %d of %d events wait for a page, with their reading or its trace",
					seed, len(covered), len(batch))
			}
			tr.store(shared.Chunks, shared.Pages)
			for _, node := range slices.Sorted(maps.Keys(tr.pages)) {
				if r.IntN(3) == 0 {
					tr.fold(t, Fold{Node: node, Now: epoch, Finish: r.IntN(9) == 0}, r.IntN(4) == 0)
				}
			}
		}

		traces := tr.traces(t)
		for device, readings := range sent {
			want := model(readings, slot)
			if diff := cmp.Diff(printed(want), printed(tr.readings(t, device))); diff != "" {
				t.Fatalf("seed %d, %s: %s", seed, device, diff)
			}
			if last := want[len(want)-1].Time; slot == 0 && !traces[device][len(traces[device])-1].Time.Equal(last) {
				t.Fatalf("seed %d: %s was last heard at %v, and its traces say %v",
					seed, device, last, eventsOf(traces[device]))
			}
		}
	}
}

func TestTracesKeepTheLastValueOfEachName(t *testing.T) {
	for seed := range uint64(8) {
		r := rand.New(rand.NewPCG(seed, 2))
		sent := map[string][]event.Event{}
		var events []event.Event
		for i := range 3000 {
			e := reading(time.Duration(i/2)*time.Second, fmt.Sprint("name", r.IntN(9)), fmt.Sprint(i))
			e.Device, e.Order = fmt.Sprint(r.IntN(1+r.IntN(1<<(seed%13)))), i%2
			if r.IntN(5) == 0 {
				e.Values = nil // a heartbeat
			}
			sent[e.Device], events = append(sent[e.Device], e), append(events, e)
		}
		r.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
		tr := newTree()
		for batch := range slices.Chunk(events, 700) {
			shared := Share(batch, Options{}, 0)
			tr.store(shared.Chunks, shared.Pages)
			for _, node := range slices.Sorted(maps.Keys(tr.pages)) {
				tr.fold(t, Fold{Node: node, Now: epoch, Finish: r.IntN(2) == 0}, r.IntN(4) == 0)
			}
		}
		traces := tr.traces(t)
		for device, readings := range sent {
			if diff := cmp.Diff(lastValues(readings), lastValues(eventsOf(traces[device]))); diff != "" {
				t.Fatalf("seed %d, device %s: %s", seed, device, diff)
			}
		}
	}
}

func TestTracesAreBounded(t *testing.T) {
	var events []event.Event
	for i := range 2 * MaxTraceNames {
		events = append(events, reading(time.Duration(i), fmt.Sprintf("n%03d", i), "1"))
	}
	long := `"` + strings.Repeat("x", MaxTraceText) + `"`
	events = append(events, reading(time.Hour, "text", long, long, "1"))
	tr := newTree()
	tr.store(nil, Share(events, Options{}, 0).Pages)
	last := lastValues(eventsOf(tr.traces(t)["a"]))
	delete(last, "(seen)")
	if len(last) != MaxTraceNames || last["text"] != TooLong || last["n255"] != "1" || last["n000"] != "" ||
		last[long] != "" {
		t.Errorf("%d names: %.300v", len(last), fmt.Sprint(last))
	}
}

func TestATraceTellsASteadyDevicesInterval(t *testing.T) {
	for _, every := range []time.Duration{50 * time.Millisecond, 30 * time.Second, 15 * time.Minute} {
		tr := newTree()
		events := series(rand.New(rand.NewPCG(1, 1)), "a", max(50, int(8*time.Minute/every)), every)
		for batch := range slices.Chunk(events, 1+len(events)/7) {
			tr.store(nil, Share(batch, Options{}, 1).Pages)
			tr.fold(t, Fold{Node: LeafOf("a").Ancestor(1), Now: epoch}, false)
		}
		got := rateMemory.Seconds() * math.Log1p(1/tr.traces(t)["a"][0].earlier)
		if ratio := got / every.Seconds(); ratio < 0.98 || ratio > 1.02 {
			t.Errorf("every %v gave %.3f s", every, got)
		}
	}
}

func TestReadingsOfAnInstantKeepTheirOrder(t *testing.T) {
	var door []event.Event
	for i, state := range []string{`"open"`, `"locked"`, `"shut"`, `"open"`} {
		e := reading(0, "door", state)
		e.Order = i
		door = append(door, e)
	}
	want := printed(door[1:]) // the first is a repeat of the last
	for split := range len(door) {
		tr := newTree()
		chunks, _ := Aggregate(door[:split], Options{})
		tr.store(chunks, Share(door[split:], Options{}, 1).Pages)
		before := printed(tr.readings(t, "a"))
		tr.fold(t, Fold{Node: LeafOf("a").Ancestor(1), Now: epoch}, false)
		if after := printed(tr.readings(t, "a")); !slices.Equal(before, want) || !slices.Equal(after, want) {
			t.Errorf("split at %d: %q, and after a fold %q", split, before, after)
		}
	}
}

func TestAFoldNeitherMixesTermsNorThins(t *testing.T) {
	terms := []Options{{}, {Slot: time.Second}, {Expires: epoch.Add(time.Hour)}, {Expires: epoch.Add(-time.Hour)}}
	var pages []Page
	for i := range 2 * len(terms) {
		pages = append(pages, Share([]event.Event{reading(time.Duration(i))}, terms[i%len(terms)], 0).Pages...)
	}
	var got []string
	for _, c := range (Fold{Now: epoch}).Merge(pages, nil).Chunks {
		got = append(got, fmt.Sprint(c.Count, " ", c.Slot, " ", unixOrZero(c.Expires)))
	}
	if want := []string{"2 0s 1772604000", "2 0s 0", "2 1s 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASlowDeviceGetsAChunkSooner(t *testing.T) {
	const devices = 2 * fewDevices
	for gap, want := range map[time.Duration]int{time.Minute: 0, 15 * time.Minute: devices} {
		var pages []Page
		for round := range 24 { // about two thirds of a chunk's worth
			events := make([]event.Event, devices)
			for i := range events {
				values := []event.Value{{Name: "v", JSON: "1234567890.1234567"}}
				events[i] = event.Event{Device: fmt.Sprint(i), Time: epoch.Add(time.Duration(round) * gap),
					Values: values}
			}
			pages = append(pages, Share(events, Options{}, 0).Pages...)
		}
		if got := len((Fold{Now: epoch}).Merge(pages, nil).Chunks); got != want {
			t.Errorf("every %v: %d chunks, want %d", gap, got, want)
		}
	}
}

func TestALargeRosterMovesDown(t *testing.T) {
	var events []event.Event
	for i := range maxRosterDevices + 1 {
		events = append(events, event.Event{Device: fmt.Sprint(i), Time: epoch})
	}
	out := Fold{Now: epoch, Finish: true}.Merge(Share(events, Options{}, 0).Pages, nil)
	if len(out.Chunks) != len(events) || len(out.Roster) != 0 || len(out.Pages) != Children {
		t.Errorf("%d chunks, %d pages of the roster, %d below", len(out.Chunks), len(out.Roster), len(out.Pages))
	}
}

// forgePage returns a page with any content and the right checksums.
func forgePage(list, data string) Page {
	e := new(encoder)
	p := Page{Last: epoch, Hash: digest(append(appendHashPrefix(nil, list, epoch.UnixNano()), data...))}
	p.Devices = append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE([]byte(list))), e.deflate([]byte(list))...)
	p.Data = slices.Clone(e.deflate([]byte(data)))
	return p
}

var malformedPages = [][2]string{
	{`["a"]`, `{}`}, {`["a","a"]`, `{"gaps":[0,0]}`}, {`{}`, `{}`}, {`["a"]`, `{"gaps":[0,0]}`},
	{`["a"]`, `{"counts":[9223372036854775807],"gaps":[0]}`}, {`["a"]`, `{"counts":[1,0],"gaps":[0]}`},
	{`["a"]`, `{"unit":1000000000,"gaps":[86401]}`}, {`["a"]`, `{"unit":9223372036854775807,"gaps":[2]}`},
	{`["a"]`, `{"gaps":[0],"slots":[1000000001]}`}, {`["a"]`, `{"gaps":[0],"expiries":[1,2]}`},
	{`["a"]`, `{"gaps":[0],"traces":["x"]}`}, {`["a"]`, `{"gaps":[0],"traces":[-2]}`},
	{`["a"]`, `{"gaps":[0],"slot":1}`},
}

func TestADamagedPageFailsOnlyItsDevices(t *testing.T) {
	good := Share([]event.Event{reading(0, "n", "1")}, Options{}, 0).Pages[0]
	cut, moved := good, good
	cut.Data, moved.Last = cut.Data[:len(cut.Data)/2], epoch.Add(1)
	for _, p := range []Page{cut, moved} {
		if chunks, err := p.Chunks("b", epoch); chunks != nil || err != nil {
			t.Errorf("another device got %v, %v", chunks, err)
		}
	}
	unlisted := good
	unlisted.Devices = append([]byte{good.Devices[0] + 1}, good.Devices[1:]...)
	damaged := []Page{cut, moved, unlisted}
	for _, texts := range malformedPages {
		damaged = append(damaged, forgePage(texts[0], texts[1]))
	}
	for i, p := range damaged {
		if _, err := p.Chunks("a", epoch); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), p.Hash) {
			t.Errorf("page %d gave %v", i, err)
		}
		out := Fold{Now: epoch}.Merge([]Page{p, good}, nil)
		if out.Damage[0] == nil || out.Damage[1] != nil || out.Readings != 1 {
			t.Errorf("a fold with page %d moved %d readings: %v", i, out.Readings, out.Damage)
		}
	}
}

// Whatever a page holds, it is damaged, or a fold of it makes what can be read.
func FuzzPage(f *testing.F) {
	for _, texts := range malformedPages {
		f.Add(texts[0], texts[1])
	}
	f.Add(`["a","b"]`, `{"counts":[2,1],"unit":10,"gaps":[0,1,5],"slots":[0,7,0],"expiries":[0,0,1999999999],`+
		`"traces":[null,1.5,null],"origins":["o","",""],"orders":[0,1,0],"values":{"x":[1,[2],"3"],"y":{"skips":[1],"values":[1e9]}}}`)
	f.Fuzz(func(t *testing.T, list, data string) {
		p := forgePage(list, data)
		ids, _ := p.DeviceIDs()
		out := Fold{Now: epoch}.Merge([]Page{p}, nil)
		if len(out.Damage) > 0 {
			return
		}
		before, after := newTree(), newTree()
		before.store(nil, []Page{p})
		after.store(out.Chunks, out.Pages)
		after.rosters[Root] = out.Roster
		after.traces(t)
		for _, id := range ids {
			if a, b := before.readings(t, id), after.readings(t, id); len(a) != len(b) {
				t.Errorf("%q had %v, and after a fold %v", id, a, b)
			}
		}
	})
}

// BenchmarkFold folds what a minute of 50,000 quiet devices leaves in one node.
func BenchmarkFold(b *testing.B) {
	r := rand.New(rand.NewPCG(1, 1))
	var pages []Page
	const readings = 6000
	for page := range 60 {
		var events []event.Event
		for i := range readings / 60 {
			e := series(r, fmt.Sprintf("sensor-%012x", uint64((page*100+i)%3000)*0x9e3779b97f4b%(1<<48)), 1, 0)[0]
			e.Time = e.Time.Add(time.Duration(page) * time.Second)
			events = append(events, e)
		}
		pages = append(pages, Share(events, Options{}, 0).Pages...)
	}
	for b.Loop() {
		Fold{Now: epoch}.Merge(pages, nil)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*readings), "ns/reading")
}
