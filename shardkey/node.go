package shardkey

import "strings"

// Control is the partition key of a table's control item.
const Control = "#control"

const (
	nodeSuffix   = "#pages"
	rosterSuffix = "#roster"
)

// Node returns the partition key of a node of shared pages. The node holds the
// devices whose hash starts with prefix, which is in lower-case hex, and is
// empty for the root. No key of any id is the same.
func Node(prefix string) string { return prefix + nodeSuffix }

// ParseNode undoes [Node]. It reports false for any other key.
func ParseNode(key string) (prefix string, ok bool) { return cutPrefixOfHash(key, nodeSuffix) }

// Roster returns the partition key of the roster of the devices whose hash
// starts with prefix. No key of any id is the same.
func Roster(prefix string) string { return prefix + rosterSuffix }

// ParseRoster undoes [Roster]. It reports false for any other key.
func ParseRoster(key string) (prefix string, ok bool) { return cutPrefixOfHash(key, rosterSuffix) }

// cutPrefixOfHash returns the hex digits of a key that is only those and suffix.
func cutPrefixOfHash(key, suffix string) (prefix string, ok bool) {
	prefix, ok = strings.CutSuffix(key, suffix)
	if !ok || strings.Trim(prefix, "0123456789abcdef") != "" {
		return "", false
	}
	return prefix, true
}
