package telemetry

import (
	"context"
	"fmt"
	"time"

	"github.com/hotshard/hotshard/writer"
)

const (
	// heartbeatLife is how long after a folder last kept up writers still use pages.
	heartbeatLife = 5 * time.Minute
	// askEvery is how often a writer looks for the heartbeat.
	askEvery = time.Minute
	// noticeLife is how far ahead a writer gives notice of what it may do. It
	// goes by its notice for clockMargin less, since clocks differ.
	noticeLife  = 2 * time.Minute
	clockMargin = 30 * time.Second
	// controlTimeout is how long a write waits for what it can do without.
	controlTimeout = time.Second
)

// sharing is what a writer knows of the folder, and has told it.
type sharing struct {
	// turn is held by the one write that may use the rest. It is a channel so that
	// a write which waits for its turn can still be cancelled.
	turn chan struct{}

	folderAlive bool
	askedAt     time.Time
	// When the notices were last given.
	untracedAt, deepAt time.Time
}

// withSharing runs fn alone.
func (s *Store) withSharing(ctx context.Context, fn func(context.Context, *sharing) error) error {
	select {
	case s.sharing.turn <- struct{}{}:
		defer func() { <-s.sharing.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	return fn(ctx, &s.sharing)
}

// SharesPages reports whether [Store.Write] now puts quiet devices' readings in
// shared pages. It does while some process keeps up with [Store.Fold].
//
// The store asks the table once a minute. If the answer is no, the same request
// says that this process writes no traces, which leaves the roster incomplete.
func (s *Store) SharesPages(ctx context.Context) (shares bool) {
	// Without an answer, the last one stands.
	_ = s.withSharing(ctx, func(ctx context.Context, known *sharing) error {
		defer func() { shares = known.folderAlive }()
		now := time.Now()
		if now.Sub(known.askedAt) < askEvery {
			return nil
		}
		// The first answer is worth waiting for: a needless notice costs a rebuild.
		if !known.askedAt.IsZero() {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, controlTimeout)
			defer cancel()
		}
		// An update whose condition fails is a read that needs no permission to read.
		notice := setState(attrUntraced, now.Add(noticeLife))
		if !s.cfg.NoSharedPages {
			notice.Condition = "attribute_not_exists(#heartbeat) OR #heartbeat < :stale"
			notice.Names["#heartbeat"] = attrHeartbeat
			notice.Values[":stale"] = writer.Int(now.Add(-heartbeatLife).Unix())
		}
		applied, _, err := s.hot.Apply(ctx, notice)
		if err != nil {
			known.askedAt = time.Now().Add(controlTimeout - askEvery) // so that waiting writes do not each try in turn
			return err
		}
		known.folderAlive, known.askedAt = !applied, now
		if applied {
			known.untracedAt = now
		}
		return nil
	})
	return shares
}

// noticeUntraced makes sure that readings which have just been stored with no
// traces are covered by a notice. Nearly always SharesPages has given it.
func (s *Store) noticeUntraced(ctx context.Context) error {
	if ctx.Err() != nil { // a write that ran out of time may still have stored most of its events
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), controlTimeout)
		defer cancel()
	}
	return s.withSharing(ctx, func(ctx context.Context, known *sharing) error {
		now := time.Now()
		if now.Sub(known.untracedAt) < noticeLife-clockMargin {
			return nil
		}
		if _, _, err := s.hot.Apply(ctx, setState(attrUntraced, now.Add(noticeLife))); err != nil {
			return fmt.Errorf("writing the control item: %w", err)
		}
		known.untracedAt = now
		return nil
	})
}

// noticeDeep asks folders to poll the deepest level that writers use. If it
// fails, their patrol finds the pages later.
func (s *Store) noticeDeep(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, controlTimeout)
	defer cancel()
	_ = s.withSharing(ctx, func(ctx context.Context, known *sharing) error {
		now := time.Now()
		if now.Sub(known.deepAt) < askEvery {
			return nil
		}
		known.deepAt = now
		until := writer.Int(now.Add(noticeLife + askEvery).Unix())
		return s.putControl(ctx, writer.Item{Key: controlKey(deepItem), Attrs: writer.Attrs{attrUntil: until}})
	})
}

// heartbeat tells writers, this store too, that a folder keeps up.
func (s *Store) heartbeat(ctx context.Context) error {
	now := time.Now()
	if _, _, err := s.quiet.Apply(ctx, setState(attrHeartbeat, now)); err != nil {
		return fmt.Errorf("writing the heartbeat: %w", err)
	}
	return s.withSharing(ctx, func(_ context.Context, known *sharing) error {
		known.folderAlive, known.askedAt = true, now
		return nil
	})
}
