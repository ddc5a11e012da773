package ledger

import (
	"bytes"
	"cmp"
	"errors"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MaxBodyBytes is the largest body, as it is the largest SQS message.
const MaxBodyBytes = 1 << 20

// An Entry is one operation of a body, or the reason why it is none.
type Entry struct {
	// Op has at least the kind and the id of a bad entry, if they can be read.
	Op Op
	// Text is the entry as it came.
	Text []byte
	// Err is nil or an [ErrInvalid].
	Err error
}

// Parse reads a body that is one JSON object, an array of them, or one a line.
// A bad entry does not spoil its neighbours. A body that cannot be divided, or
// has no operation, is one bad entry.
func Parse(body []byte) []Entry {
	texts := split(body)
	entries := make([]Entry, len(texts))
	for i, text := range texts {
		entries[i].Text = text
		entries[i].Op, entries[i].Err = ParseAs(Op{}, text)
		if entries[i].Err != nil {
			entries[i].Op = identify(text)
		}
	}
	return entries
}

// lenient lets a repeated member or bad UTF-8 be the fault of one entry only.
var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// identify returns what can be read of the kind and id of a text, valid or not.
func identify(text []byte) Op {
	var names struct {
		Kind Kind `json:"op"`
		ID   any  `json:"id"`
	}
	if json.Unmarshal(text, &names, lenient) != nil {
		return Op{}
	}
	id, _ := names.ID.(string)
	return Op{Kind: names.Kind, ID: id}
}

func split(body []byte) [][]byte {
	whole := [][]byte{body}
	switch value := jsontext.Value(body); {
	case len(body) > MaxBodyBytes:
		return whole
	case value.Kind() == '[':
		var elements []jsontext.Value
		if json.Unmarshal(body, &elements, lenient) != nil || len(elements) == 0 {
			return whole
		}
		texts := make([][]byte, len(elements))
		for i, element := range elements {
			texts[i] = element
		}
		return texts
	case value.IsValid(lenient):
		return whole
	}
	var lines [][]byte
	for line := range bytes.Lines(body) {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			lines = append(lines, line)
		}
	}
	// With no operation on a line of its own, it is one broken document.
	if !slices.ContainsFunc(lines, func(line []byte) bool { return identify(line).Kind != "" }) {
		return whole
	}
	return lines
}

// ParseAs reads and validates one object. It takes the kind, id, order,
// counter and SKU from known where that has them, as from the path of a URL; the object may
// repeat them but not differ.
func ParseAs(known Op, text []byte) (Op, error) {
	m, err := decode(text)
	if err != nil {
		return Op{}, err
	}
	op := Op(m.members)
	op.Sent = known.Sent
	err = cmp.Or(
		optional("buckets", &op.Buckets, m.Buckets),
		optional("holdSeconds", &op.HoldSeconds, m.HoldSeconds),
		agree("op", &op.Kind, known.Kind),
		agree("id", &op.ID, known.ID),
		agree("order", &op.Order, known.Order),
		agree("counter", &op.Counter, known.Counter),
		agree("sku", &op.SKU, known.SKU),
	)
	if m.Quantity != nil {
		op.Quantity = *m.Quantity
	} else if op.Kind == Restock {
		err = cmp.Or(err, invalid("quantity is missing; give 0 to create a product with no stock"))
	}
	if string(op.Meta) == "null" {
		op.Meta = nil
	}
	return op, cmp.Or(err, op.Validate())
}

func agree[T ~string](member string, got *T, known T) error {
	if *got = cmp.Or(*got, known); known != "" && *got != known {
		return invalid("%s is %.40q in the body but %.40q outside it", member, *got, known)
	}
	return nil
}

// UnmarshalJSON reads and validates one message, as strictly as [Parse].
func (op *Op) UnmarshalJSON(text []byte) (err error) {
	*op, err = ParseAs(Op{}, text)
	return err
}

// MarshalJSON writes op as a message.
func (op Op) MarshalJSON() ([]byte, error) {
	if op.Kind == Restock && op.Quantity == 0 {
		return json.Marshal(struct {
			members
			Quantity int64 `json:"quantity"`
		}{members: members(op)})
	}
	return json.Marshal(members(op))
}

// members is an Op without its methods.
type members Op

// A message tells a number that is zero from one that is missing. A hold of no
// length must not become a sale, nor a forgotten quantity an empty product.
type message struct {
	members
	Quantity    *int64 `json:"quantity"`
	Buckets     *int   `json:"buckets"`
	HoldSeconds *int64 `json:"holdSeconds"`
}

func decode(text []byte) (m message, _ error) {
	if len(text) > MaxBodyBytes {
		return m, invalid("the body has %d bytes; the limit is %d", len(text), MaxBodyBytes)
	}
	if err := json.Unmarshal(text, &m, json.RejectUnknownMembers(true)); err != nil {
		return m, explain(err)
	}
	return m, nil
}

func optional[N int | int64](member string, to, given *N) error {
	if given == nil {
		return nil
	}
	if *to = *given; *to == 0 {
		return invalid("%s is 0; give 1 or more, or leave it out", member)
	}
	return nil
}

// explain puts a decoder's error in terms of the message, not of Go's types.
func explain(err error) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return invalid("malformed JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok || semantic.JSONPointer == "" || semantic.GoType == nil {
		return invalid(`expected a JSON object such as {"op":"confirm","id":"o-1"}`)
	}
	member := semantic.JSONPointer[1:]
	if errors.Is(err, json.ErrUnknownName) {
		return invalid("unknown member %.60q; messages have op, id, order, counter, delta, sku, quantity, buckets, "+
			"items, holdSeconds and meta, and items have sku and quantity", member)
	}
	switch semantic.GoType.Kind() {
	case reflect.String:
		return invalid("%s must be a string, in quotes", member)
	case reflect.Int, reflect.Int64:
		if len(semantic.JSONValue) > 0 && !bytes.ContainsAny(semantic.JSONValue, `.eE"`) {
			return invalid("%s is too large: %.40s", member, semantic.JSONValue)
		}
		return invalid("%s must be a whole number, with no quotes, point or exponent", member)
	}
	return invalid(`items must be an array of objects such as {"sku":"kettle","quantity":2}`)
}
