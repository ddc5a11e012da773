package mapping

import (
	"slices"
	"time"

	"github.com/hotshard/hotshard/sandbox/queue"
)

// A poller fills a batch, has its instance process it, and starts again.
type poller struct {
	number    int
	instance  instance
	records   []Record
	payload   payloadBuffer
	closesAt  time.Time // once there is a record
	idleSince time.Time
}

// dealer gives each receive to the next poller in turn that is not busy. So all
// of them draw on the queue at once, and a device's messages scatter over their
// batches as they do on AWS, whatever Go's scheduler would have done.
type dealer struct {
	*Mapping
	open    []*poller        // next in turn first
	carried []queue.Delivery // received, but too large for the batch they were meant for
}

func newDealer(m *Mapping) *dealer {
	d := &dealer{Mapping: m}
	for n := range m.cfg.MaxConcurrency {
		d.open = append(d.open, &poller{number: n, idleSince: time.Now()})
	}
	return d
}

func (d *dealer) run() {
	window := time.NewTimer(0)
	defer window.Stop()
	for {
		for len(d.open) > 0 && d.ctx.Err() == nil && d.deal() {
		}
		if next := d.closeDue(); next.IsZero() {
			window.Stop()
		} else {
			window.Reset(time.Until(next))
		}
		var available <-chan struct{}
		if len(d.open) > 0 {
			available = d.cfg.Queue.Available()
		}
		select {
		case <-available:
		case <-window.C:
		case p := <-d.freed:
			p.idleSince = time.Now()
			d.open = append(d.open, p)
		case <-d.ctx.Done():
			for _, p := range d.open {
				d.billIdle(p)
			}
			return
		}
	}
}

// deal makes one receive for the next poller, and reports whether it got anything.
func (d *dealer) deal() bool {
	p := d.open[0]
	room := min(queue.MaxBatchEntries, d.cfg.BatchSize-len(p.records))
	if len(d.carried) == 0 {
		if d.carried = d.cfg.Queue.Take(room); len(d.carried) == 0 {
			return false
		}
	}
	if len(p.records) == 0 {
		d.billIdle(p)
		p.closesAt = time.Now().Add(d.cfg.Window)
	}
	arn, fits := d.cfg.Queue.ARN(), true
	for ; fits && room > 0 && len(d.carried) > 0; room-- {
		if fits = p.payload.add(arn, &d.carried[0], MaxPayloadBytes); fits {
			p.records = append(p.records, Record{Delivery: d.carried[0]})
			d.carried = d.carried[1:]
		}
	}
	if d.cfg.Queue.Settings().FIFO { // in another poller's batch they could overtake
		for _, m := range d.carried {
			_ = d.cfg.Queue.ChangeVisibility(m.Receipt, 0) // they have just been received
		}
		d.carried = nil
	}
	d.open = slices.Delete(d.open, 0, 1)
	if !fits || len(p.records) == d.cfg.BatchSize || !time.Now().Before(p.closesAt) {
		d.launch(p)
	} else {
		d.open = append(d.open, p)
	}
	return true
}

// closeDue launches the batches whose window has ended, and says when the next one does.
func (d *dealer) closeDue() (next time.Time) {
	now := time.Now()
	d.open = slices.DeleteFunc(d.open, func(p *poller) bool {
		switch {
		case len(p.records) == 0:
		case !now.Before(p.closesAt):
			d.launch(p)
			return true
		case next.IsZero() || p.closesAt.Before(next):
			next = p.closesAt
		}
		return false
	})
	return next
}

func (d *dealer) launch(p *poller) { d.running.Go(func() { d.process(p) }) }

// billIdle bills the long polls that came back empty while p had no batch.
func (d *dealer) billIdle(p *poller) {
	if len(p.records) == 0 {
		d.cfg.Queue.Bill(int(time.Since(p.idleSince) / queue.MaxWait))
	}
}
