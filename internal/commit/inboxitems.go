package commit

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/shardkey"
	"github.com/hotshard/hotshard/writer"
)

const (
	// inboxShards is part of the stored format: a holder looks in no others.
	inboxShards = 16
	// inboxLife is when the table's TTL may delete an entry or a lease.
	inboxLife = time.Hour
)

// An entry is an operation in an inbox. Its key is in the order of its stamp,
// the time at which it was sent.
type entry struct {
	key             string
	stamp, deadline time.Time
	op              string
}

func (in *Inbox) partition(name string, shard int) string {
	return shardkey.Format(name, shard) + "#inbox"
}

func (in *Inbox) sortKey(stamp time.Time) string {
	return fmt.Sprintf("%s#%013d", in.kind, stamp.UnixMilli())
}

// put stores an entry, which is of no use after ctx's deadline.
func (in *Inbox) put(ctx context.Context, name string, op *ledger.Op, stamp time.Time) error {
	text, err := op.MarshalJSON()
	if err != nil {
		return err
	}
	deadline, _ := ctx.Deadline()
	_, _, err = in.writes.Apply(ctx, writer.Action{
		Key: writer.Key{
			Partition: in.partition(name, mathrand.N(inboxShards)),
			Sort:      in.sortKey(stamp) + "#" + rand.Text()[:12],
		},
		Expires: stamp.Add(inboxLife),
		Put: writer.Attrs{
			writer.VersionAttr: writer.Int(Version),
			"op":               writer.Text(string(text)),
			"stamp":            writer.Int(stamp.UnixMilli()),
			"deadline":         writer.Int(deadline.UnixMilli()),
		},
	})
	return err
}

// read calls found, concurrently, for the entries whose stamps are in a range.
func (in *Inbox) read(ctx context.Context, name string, from, to time.Time, found func(entry)) error {
	if to.Before(from) { // another process's clock is ahead
		return nil
	}
	var shards errgroup.Group
	for shard := range inboxShards {
		shards.Go(func() error {
			r := writer.Range{Partition: in.partition(name, shard), From: in.sortKey(from), To: in.sortKey(to) + "$"}
			for item, err := range in.reads.Query(ctx, r) {
				if err != nil {
					return err
				}
				if in.reads.CheckVersion(item, Version) != nil {
					continue // its sender will go on alone
				}
				op, _ := item.Text("op")
				found(entry{key: item.Key.Sort, stamp: item.Time("stamp"), deadline: item.Time("deadline"), op: op})
			}
			return nil
		})
	}
	return shards.Wait()
}

// A lease says who serves an inbox, and how that goes. The zero lease is free.
type lease struct {
	holder string
	until  time.Time
	// done is the stamp before which no entry will be served any more.
	done time.Time
	// waiting is the most entries that were lately being served at once.
	waiting int
	// behind is set if one of them has waited long.
	behind bool
}

func (in *Inbox) leaseKey(name string) writer.Key {
	return writer.Key{Partition: name + "#lease", Sort: in.kind + "#lease"}
}

// decodeLease reads what is missing or damaged as zero, which at worst frees the
// lease. So is one from a clock that is far ahead, which would stop the inbox.
func decodeLease(item writer.Item) lease {
	holder, _ := item.Text("holder")
	if time.Until(item.Time("until")) > 2*leaseLife {
		return lease{holder: holder}
	}
	waiting, _ := item.Int("waiting")
	behind, _ := item.Int("behind")
	return lease{
		holder: holder, until: item.Time("until"), done: item.Time("done"),
		waiting: int(min(max(waiting, 0), 1<<20)), behind: behind == 1,
	}
}

// replaceLease stores next if the lease is still that of holder, and reports whether it is now next's.
func (in *Inbox) replaceLease(ctx context.Context, name, holder string, next lease) (bool, error) {
	put := writer.Action{
		Key:       in.leaseKey(name),
		Expires:   time.Now().Add(inboxLife),
		Condition: "attribute_not_exists(#holder) OR #holder = :holder",
		Names:     map[string]string{"#holder": "holder"},
		Values:    writer.Attrs{":holder": writer.Text(cmp.Or(holder, next.holder))},
		Put: writer.Attrs{
			writer.VersionAttr: writer.Int(Version),
			"holder":           writer.Text(next.holder),
			"until":            writer.Int(next.until.UnixMilli()),
			"done":             writer.Int(next.done.UnixMilli()),
			"waiting":          writer.Int(int64(next.waiting)),
		},
	}
	if next.behind {
		put.Put["behind"] = writer.Int(1)
	}
	applied, old, err := in.writes.Apply(ctx, put)
	return applied || decodeLease(old).holder == next.holder, err // the latter after a lost reply
}
