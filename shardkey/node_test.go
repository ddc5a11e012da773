package shardkey_test

import (
	"testing"

	"github.com/hotshard/hotshard/shardkey"
)

func TestNodeKeysParseBackAndAreNoIDs(t *testing.T) {
	for _, prefix := range []string{"", "0", "a7f09"} {
		node := shardkey.Node(prefix)
		if got, ok := shardkey.ParseNode(node); !ok || got != prefix {
			t.Errorf("ParseNode(%q) = %q, %v", node, got, ok)
		}
		for _, key := range []string{node, shardkey.Control} {
			_, _, isShard := shardkey.Parse(key)
			_, isDirectory := shardkey.ParseDirectory(key)
			if isShard || isDirectory {
				t.Errorf("%q is also the key of an id", key)
			}
		}
	}
}

func TestOtherKeysAreNoNodes(t *testing.T) {
	for _, key := range []string{"", "a", "book#pages", "a-b#pages", "A#pages", "a#pages#0", "#control"} {
		if _, ok := shardkey.ParseNode(key); ok {
			t.Errorf("%q is taken for a node", key)
		}
	}
}
