package telemetry

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/hotshard/hotshard/aggregator"
	"github.com/hotshard/hotshard/writer"
)

// Folds need no lock among themselves. But a fold that has read a page before an
// erasure would write the erased readings again after it. So each of the two first
// stores a claim, and then reads the others': at least one sees the other.
const (
	// claimLife is how long a claim lasts unless it is renewed.
	claimLife  = time.Minute
	renewEvery = 15 * time.Second
	// workLife is how long its holder goes on without a renewal. The rest of
	// claimLife is for requests under way, and for clocks that differ.
	workLife = 35 * time.Second
	// claimPoll is about how often an editor looks whether it still has to wait.
	claimPoll = 500 * time.Millisecond

	attrEdits = "edits"
)

var errClaimLost = errors.New("could not renew its claim in the control items in time")

// A claim announces a run of the folder, or an edit of what is stored.
type claim struct {
	item  writer.Item
	until time.Time
	// edits is set by an editor, whose devices all lie under node.
	edits bool
	node  aggregator.Node
}

func decodeClaim(item writer.Item) claim {
	node, edits := item.Text(attrEdits)
	return claim{item, timeAttr(item, attrUntil), edits, aggregator.Node(node)}
}

func (c claim) live() bool { return time.Now().Before(c.until) }

// blocks reports whether a fold must leave node alone.
func (c claim) blocks(node aggregator.Node) bool {
	return c.edits && c.live() && (node.Owns(c.node) || c.node.Owns(node))
}

// A heldClaim is this process's own. Work under it must use ctx, which ends if
// the claim may have run out.
type heldClaim struct {
	ctx     context.Context
	key     writer.Key
	release func()
}

// announce stores a claim, renews it until it is released, and returns the
// control items as they are once it is stored, without it.
func (s *Store) announce(ctx context.Context, c claim) (heldClaim, control, error) {
	key := controlKey(claimPrefix + rand.Text())
	work, cancel := context.WithCancelCause(ctx)
	watchdog := time.AfterFunc(workLife, func() { cancel(errClaimLost) })
	renew := func() error {
		now := time.Now()
		item := writer.Item{Key: key, Attrs: writer.Attrs{attrUntil: writer.Int(now.Add(claimLife).Unix())}}
		item.Expires = now.Add(claimLife + time.Hour)
		if c.edits {
			item.Attrs[attrEdits] = writer.Text(string(c.node))
		}
		err := s.putControl(work, item)
		if err == nil {
			watchdog.Reset(time.Until(now.Add(workLife)))
		}
		return err
	}
	var renewing sync.WaitGroup
	held := heldClaim{work, key, func() {
		finished := work.Err() == nil
		cancel(nil)
		renewing.Wait()
		watchdog.Stop()
		// Work that was cut off may have requests under way, so its claim has to
		// run out. So does one that cannot be deleted.
		if finished {
			_, _ = s.quiet.Delete(ctx, []writer.Key{key})
		}
	}}
	if err := renew(); err != nil {
		held.release()
		return heldClaim{}, control{}, err
	}
	renewing.Go(func() {
		for sleep(work, renewEvery) == nil {
			_ = renew() // the watchdog ends the work if this keeps failing
		}
	})
	others, err := s.readControl(work)
	if err != nil {
		held.release()
		return heldClaim{}, control{}, err
	}
	others.claims = slices.DeleteFunc(others.claims, func(c claim) bool { return c.item.Key == key })
	return held, others, nil
}

// exclude returns once this process is the only one that folds or edits the
// devices under node. Editors take turns whatever their nodes, since each folds
// the root.
func (s *Store) exclude(ctx context.Context, node aggregator.Node) (heldClaim, error) {
	isEditor := func(c claim) bool { return c.edits && c.live() }
	for {
		held, others, err := s.announce(ctx, claim{edits: true, node: node})
		if err != nil {
			return held, err
		}
		if !slices.ContainsFunc(others.claims, isEditor) {
			// A run that starts from now on sees this claim.
			if err := s.waitOut(held.ctx, others.claims); err != nil {
				held.release()
				return heldClaim{}, err
			}
			return held, nil
		}
		held.release()
		if err := s.waitOut(ctx, slices.DeleteFunc(others.claims, func(c claim) bool { return !c.edits })); err != nil {
			return heldClaim{}, err
		}
	}
}

// waitOut returns once each of the claims is released or has run out.
func (s *Store) waitOut(ctx context.Context, claims []claim) error {
	for {
		var keys []writer.Key
		for _, c := range claims {
			if c.live() {
				keys = append(keys, c.item.Key)
			}
		}
		if len(keys) == 0 {
			return nil
		}
		// At random, so that editors who gave way to each other do not meet again.
		if err := sleep(ctx, claimPoll/2+mathrand.N(claimPoll)); err != nil {
			return err
		}
		items, err := s.read.GetAll(ctx, keys)
		if err != nil {
			return err
		}
		claims = nil
		for _, item := range items {
			claims = append(claims, decodeClaim(item))
		}
	}
}
