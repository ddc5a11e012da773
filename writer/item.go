package writer

import (
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

// Key names an item, without the table's prefix.
type Key struct{ Partition, Sort string }

// Attrs are an item's attributes, or the values of an expression.
type Attrs = map[string]types.AttributeValue

// An Item is a row of a [Table]. The zero Item is one that does not exist.
type Item struct {
	Key Key
	// Expires is when DynamoDB may delete the item; zero for never.
	Expires time.Time
	Attrs   Attrs
}

// Exists reports whether a read found the item.
func (i Item) Exists() bool { return len(i.Attrs) > 0 }

// Text returns a string attribute, and whether the item has one of that name.
func (i Item) Text(name string) (string, bool) {
	if v, ok := i.Attrs[name].(*types.AttributeValueMemberS); ok {
		return v.Value, true
	}
	return "", false
}

// Bytes returns a binary attribute, and whether the item has one of that name.
func (i Item) Bytes(name string) ([]byte, bool) {
	if v, ok := i.Attrs[name].(*types.AttributeValueMemberB); ok {
		return v.Value, true
	}
	return nil, false
}

// Int returns a number attribute, and whether the item has one of that name
// which an int64 holds.
func (i Item) Int(name string) (int64, bool) {
	v, ok := i.Attrs[name].(*types.AttributeValueMemberN)
	if !ok {
		return 0, false
	}
	n, err := strconv.ParseInt(v.Value, 10, 64)
	return n, err == nil
}

// Time returns a number attribute of epoch milliseconds, or the zero time if the item has none.
func (i Item) Time(name string) time.Time {
	millis, ok := i.Int(name)
	if !ok {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}

// Text returns s as an attribute.
func Text(s string) types.AttributeValue { return &types.AttributeValueMemberS{Value: s} }

// Bytes returns b as an attribute.
func Bytes(b []byte) types.AttributeValue { return &types.AttributeValueMemberB{Value: b} }

// Int returns n as an attribute.
func Int(n int64) types.AttributeValue {
	return &types.AttributeValueMemberN{Value: strconv.FormatInt(n, 10)}
}
