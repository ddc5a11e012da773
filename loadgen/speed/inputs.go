package main

import (
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hotshard/hotshard/sandbox/mapping"
	"github.com/hotshard/hotshard/sandbox/queue"
)

var (
	random = rand.New(rand.NewPCG(1, 2))
	epoch  = time.Date(2026, 3, 4, 0, 0, 0, 0, time.UTC)
)

// A shape gives the members of an event, other than its device and time.
type shape func() string

// fourNumbers is noisy in every value, so it compresses worse than most sensors.
func fourNumbers() string {
	return fmt.Sprintf(`"temp":%.2f,"humidity":%.1f,"battery":%.2f,"rssi":%d`,
		21+random.NormFloat64(), 45+3*random.NormFloat64(), 3.7+random.NormFloat64()/20, -60-random.IntN(25))
}

func nested() string {
	return fmt.Sprintf(`"motor":{"rpm":%d,"bearing":{"temp":%.1f,"ok":%t}},"gps":[%.5f,%.5f],"state":%q`,
		1700+random.IntN(200), 60+random.NormFloat64(), random.IntN(50) > 0, 52+random.Float64(), 4+random.Float64(),
		[]string{"idle", "running", "fault"}[random.IntN(3)])
}

func text() string {
	words := strings.Fields("link up down retry sensor timeout after ms calibrated offset battery low firmware block checksum ok")
	var line strings.Builder
	for line.Len() < 1000 {
		fmt.Fprintf(&line, "%s %s %x; ", words[random.IntN(len(words))], words[random.IntN(len(words))], random.Uint32())
	}
	return fmt.Sprintf(`"log":%q`, line.String())
}

func tiny() string { return fmt.Sprintf(`"v":%d`, random.IntN(10)) }

func wide(fields int) shape {
	return func() string {
		members := make([]string, fields)
		for i := range members {
			members[i] = fmt.Sprintf(`"ch%d":%.1f`, i, 50+10*random.NormFloat64())
		}
		return strings.Join(members, ",")
	}
}

// longPaths has dotted names that are far longer than the event itself.
func longPaths() string {
	return strings.Repeat(`"`+strings.Repeat("section", 4)+`":{`, 8) + wide(200)() + strings.Repeat("}", 8)
}

func line(device string, at time.Duration, s shape) string {
	return fmt.Sprintf(`{"deviceId":%q,"ts":%d,%s}`, device, epoch.Add(at).UnixMilli(), s())
}

func deviceID(n int) string { return fmt.Sprintf("device-%05d", n) }

// rollout is what one of five functions sees from a given hour on, when 300 of
// 50,000 devices report every 50 ms and the others every 30 s.
func rollout(hour int, s shape) iter.Seq[string] {
	const fleet, fast, tick, ticksAReport = 50_000, 300, 50 * time.Millisecond, 600
	return func(yield func(string) bool) {
		for t := 0; ; t++ {
			var due []int
			for n := range fast {
				due = append(due, n)
			}
			for n := fast + t%ticksAReport; n < fleet; n += ticksAReport {
				due = append(due, n)
			}
			random.Shuffle(len(due), func(i, j int) { due[i], due[j] = due[j], due[i] })
			for _, n := range due[:len(due)/5] {
				at := time.Duration(hour)*time.Hour + time.Duration(t)*tick + time.Duration(n%50)*time.Millisecond
				if !yield(line(deviceID(n), at, s)) {
					return
				}
			}
		}
	}
}

// fleet is n events from devices that take turns, each reporting at an interval.
func fleet(name string, devices, n int, interval time.Duration, s shape) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range n {
			jitter := time.Duration(random.IntN(3)) * time.Millisecond
			if !yield(line(fmt.Sprintf("%s-%05d", name, i%devices), time.Duration(i/devices)*interval+jitter, s)) {
				return
			}
		}
	}
}

// packed puts so many lines in each message.
func packed(lines iter.Seq[string], each int) iter.Seq[string] {
	return func(yield func(string) bool) {
		var body []string
		for l := range lines {
			if body = append(body, l); len(body) == each {
				if !yield(strings.Join(body, "\n")) {
					return
				}
				body = body[:0]
			}
		}
	}
}

// A batch is an SQS event, and how many messages and events it holds.
type batch struct {
	payload          []byte
	messages, events int
}

// fill takes bodies until they end or the batch is at Lambda's 6 MB.
func fill(bodies iter.Seq[string]) (b batch) {
	const arn = "arn:aws:sqs:us-east-1:000000000000:hotshard-TelemetryQueue"
	var messages []queue.Delivery
	size, now := 0, time.Now()
	for body := range bodies {
		m := queue.Delivery{
			Message: queue.Message{Body: body}, Sent: now, FirstReceived: now, ReceiveCount: 1,
			ID: fmt.Sprintf("%08x-0000-4000-8000-%012x", random.Uint32(), len(messages)),
		}
		if size += len(mapping.Payload(arn, []queue.Delivery{m})); size > mapping.MaxPayloadBytes {
			break
		}
		messages = append(messages, m)
		b.events += strings.Count(body, "\n") + 1
	}
	b.payload, b.messages = mapping.Payload(arn, messages), len(messages)
	return b
}

// dealt groups one device's lines as five functions would get them in a rollout:
// each takes a random fifth of every 90.
func dealt(lines []string) (groups [][]string) {
	for window := range slices.Chunk(slices.Clone(lines), 90) {
		random.Shuffle(len(window), func(i, j int) { window[i], window[j] = window[j], window[i] })
		groups = slices.AppendSeq(groups, slices.Chunk(window, 18))
	}
	return groups
}

func inParallel[T any](all []T, do func(T) error) {
	var group errgroup.Group
	group.SetLimit(64)
	for _, one := range all {
		group.Go(func() error { return do(one) })
	}
	check(group.Wait())
}
