package inventory

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/go-json-experiment/json"

	"github.com/hotshard/hotshard/internal/commit"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/shardkey"
	"github.com/hotshard/hotshard/writer"
)

const (
	itemsAttr     = "items"
	drawnAttr     = "drawn"
	shortAttr     = "short"
	returnedAttr  = "returned"
	metaAttr      = "meta"
	placedAttr    = "placedAt"
	revisionAttr  = "revision"
	revivableAttr = "revivable"
	// The keys of the hold index. Only a held order has both, so only it is in there.
	holdShardAttr = "holdShard"
	holdDueAttr   = "holdDue"

	// holdShards is part of the stored format: a sweep looks in no others.
	holdShards = 16
	// anyOrder is the fingerprint of an id that was released before its order came.
	anyOrder = "*"
	// orderSort is the sort key of every order, by which the table's stream is filtered.
	orderSort = "order"

	// orderVersion is the format version of an order that version 1 would
	// misread or damage: one with meta, an extension or a return.
	orderVersion = 2
	// extendedState is how an extended hold is stored. A version 1 sweep ends
	// whatever it once read as overdue, as long as its state is still "held".
	extendedState = "extended"
)

// A record is the receipt of an order.
type record struct {
	ledger.Order
	fingerprint string
	// drawn says, while it is held, where each item's units must return.
	drawn    []draw
	extended bool
	// unnumbered is set if version 1 wrote it, which stores no revision.
	unnumbered bool
}

func orderKey(id string) writer.Key { return commit.ReceiptKey(ledger.Place, id, orderSort) }

// idAt returns the id whose key, as made by keyOf, is key.
func idAt(key writer.Key, keyOf func(id string) writer.Key) (id string, ok bool) {
	id = strings.TrimSuffix(key.Partition, keyOf("").Partition)
	return id, keyOf(id) == key
}

func holdShard(n int) types.AttributeValue { return writer.Text(shardkey.Format("holds", n)) }

// now returns the time as it is stored.
func now() time.Time { return time.UnixMilli(time.Now().UnixMilli()).UTC() }

// newRecord returns the first revision of an order.
func newRecord(id, fingerprint string, state ledger.State) record {
	return record{Order: ledger.Order{ID: id, State: state, PlacedAt: now(), Revision: 1}, fingerprint: fingerprint}
}

func (r record) storedState() string {
	if r.State == ledger.Held && r.extended {
		return extendedState
	}
	return string(r.State)
}

// create returns the put of an order that has no record yet.
func (r record) create() writer.Action {
	put := commit.NewReceipt(orderKey(r.ID), r.fingerprint, r.storedState())
	attrs := put.Put
	attrs[itemsAttr] = jsonText(r.Items)
	attrs[revisionAttr] = writer.Int(r.Revision)
	if !r.PlacedAt.IsZero() {
		attrs[placedAttr] = writer.Int(r.PlacedAt.UnixMilli())
	}
	if r.State == ledger.Held {
		attrs[drawnAttr] = jsonText(r.drawn)
		attrs[holdShardAttr] = holdShard(int(crc32.ChecksumIEEE([]byte(r.ID)) % holdShards))
	}
	if r.State == ledger.Held || r.State == ledger.Expired {
		attrs[holdDueAttr] = writer.Int(r.Expires.UnixMilli())
	}
	if r.Revivable {
		attrs[revivableAttr] = writer.Int(1)
	}
	if r.Short != "" {
		attrs[shortAttr] = writer.Text(r.Short)
	}
	if len(r.Meta) > 0 {
		attrs[metaAttr] = jsonText(r.Meta)
	}
	if len(r.Returned) > 0 {
		attrs[returnedAttr] = jsonText(r.Returned)
	}
	if len(r.Meta) > 0 || len(r.Returned) > 0 || r.storedState() == extendedState {
		attrs[writer.VersionAttr] = writer.Int(orderVersion)
	}
	return put
}

// replaceWith returns the put of the revision after r. Its condition lets only
// one of the changes that were decided on r take effect.
func (r record) replaceWith(next record) writer.Action {
	next.Revision = r.Revision + 1
	put := next.create()
	put.Names = map[string]string{"#state": commit.StateAttr, "#revision": revisionAttr}
	put.Values = writer.Attrs{":state": writer.Text(r.storedState())}
	if r.unnumbered {
		put.Condition = "#state = :state AND attribute_not_exists(#revision)"
		return put
	}
	put.Condition = "#state = :state AND #revision = :revision"
	put.Values[":revision"] = writer.Int(r.Revision)
	return put
}

func jsonText(v any) types.AttributeValue {
	text, _ := json.Marshal(v, json.Deterministic(true)) // what has been validated cannot fail
	return writer.Text(string(text))
}

// jsonAttr decodes an attribute of JSON text, if the item has it.
func jsonAttr(item writer.Item, name string, into any) error {
	if item.Attrs[name] == nil {
		return nil
	}
	text, _ := item.Text(name)
	return json.Unmarshal([]byte(text), into)
}

func (s *Store) decodeRecord(id string, item writer.Item) (record, error) {
	if err := s.table.CheckVersion(item, orderVersion); err != nil {
		return record{}, err
	}
	r := record{Order: ledger.Order{
		ID:        id,
		Expires:   item.Time(holdDueAttr),
		PlacedAt:  item.Time(placedAttr),
		Revivable: item.Attrs[revivableAttr] != nil,
	}}
	r.fingerprint, _ = item.Text(commit.FingerprintAttr)
	r.Short, _ = item.Text(shortAttr)
	state, _ := item.Text(commit.StateAttr)
	r.State = ledger.State(state)
	if state == extendedState {
		r.State, r.extended = ledger.Held, true
	}
	r.Revision, _ = item.Int(revisionAttr)
	if item.Attrs[revisionAttr] == nil {
		// Version 1 changes an order only to end its hold, so this keeps revisions rising.
		r.unnumbered, r.Revision = true, 2
		if r.State == ledger.Held {
			r.Revision = 1
		}
	}
	err := cmp.Or(
		jsonAttr(item, itemsAttr, &r.Items),
		jsonAttr(item, drawnAttr, &r.drawn),
		jsonAttr(item, returnedAttr, &r.Returned),
		jsonAttr(item, metaAttr, &r.Meta),
	)
	if err == nil {
		err = r.check()
	}
	if err != nil {
		return record{}, s.table.Damaged(item, err)
	}
	return r, nil
}

func (r record) check() error {
	switch {
	case r.Items == nil || r.fingerprint == "" || r.Revision < 1:
		return errors.New("it lacks its items, its fingerprint or its revision")
	case r.Revivable && r.State != ledger.Expired, len(r.Returned) > 0 && r.State != ledger.Sold:
		return fmt.Errorf("an order that is %s cannot be revivable or have returns", r.State)
	}
	switch r.State {
	case ledger.Sold:
		return cmp.Or(r.checkCart(), r.checkReturned())
	case ledger.Held:
		return cmp.Or(r.checkCart(), r.checkHold())
	case ledger.Expired:
		return r.checkCart()
	case ledger.SoldOut, ledger.Released:
		return nil
	}
	return fmt.Errorf("an order has no state %q", r.State)
}

func (r record) checkCart() error {
	cart := ledger.Op{Kind: ledger.Place, ID: r.ID, Items: r.Items}
	if cart.Validate() != nil || len(cart.Cart()) != len(r.Items) {
		return errors.New("its items are not one valid line for each product")
	}
	return nil
}

func (r record) checkReturned() error {
	for _, item := range r.Returned {
		if item.Quantity < 1 || ledger.Units(r.Returned, item.SKU) > ledger.Units(r.Items, item.SKU) {
			return fmt.Errorf("it cannot have returned %d units of %q", item.Quantity, item.SKU)
		}
	}
	return nil
}

func (r record) checkHold() error {
	if r.Expires.IsZero() || len(r.drawn) != len(r.Items) {
		return errors.New("it is held, but lacks a deadline or its buckets")
	}
	for i, item := range r.Items {
		left := item.Quantity
		for n, units := range r.drawn[i] {
			if n < 0 || n >= ledger.MaxBuckets || units < 1 || units > left {
				return fmt.Errorf("it cannot hold %d units of %q from bucket %d", units, item.SKU, n)
			}
			left -= units
		}
		if left != 0 {
			return fmt.Errorf("it names no bucket for %d units of %q", left, item.SKU)
		}
	}
	return nil
}
