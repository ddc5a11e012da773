package shardkey_test

import (
	"testing"

	"github.com/hotshard/hotshard/shardkey"
)

func TestNodeAndRosterKeysParseBackAndAreNoIDs(t *testing.T) {
	for _, prefix := range []string{"", "0", "a7f09"} {
		node, roster := shardkey.Node(prefix), shardkey.Roster(prefix)
		if got, ok := shardkey.ParseNode(node); !ok || got != prefix {
			t.Errorf("ParseNode(%q) = %q, %v", node, got, ok)
		}
		if got, ok := shardkey.ParseRoster(roster); !ok || got != prefix {
			t.Errorf("ParseRoster(%q) = %q, %v", roster, got, ok)
		}
		for _, key := range []string{node, roster, shardkey.Control} {
			_, _, isShard := shardkey.Parse(key)
			_, isDirectory := shardkey.ParseDirectory(key)
			if isShard || isDirectory {
				t.Errorf("%q is also the key of an id", key)
			}
		}
	}
}

func TestOtherKeysAreNeitherNodesNorRosters(t *testing.T) {
	for _, key := range []string{"", "a", "book#pages", "a-b#pages", "A#pages", "a#pages#0", "team#roster", "#control"} {
		_, isNode := shardkey.ParseNode(key)
		_, isRoster := shardkey.ParseRoster(key)
		if isNode || isRoster {
			t.Errorf("%q: node %v, roster %v", key, isNode, isRoster)
		}
	}
}
