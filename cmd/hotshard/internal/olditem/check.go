package olditem

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/hotshard/hotshard/writer"
)

// A need is something that a flag says some item has.
type need struct {
	missing string // what to say if none has it
	metBy   func(writer.Attrs) bool
}

func (r *Reader) needs() (needs []need) {
	attribute := func(flag, path string) {
		needs = append(needs, need{
			fmt.Sprintf("no item has the attribute %q that %s names", path, flag),
			func(attrs writer.Attrs) bool { return remove(attrs, path) },
		})
	}
	for _, prefix := range r.StripPrefixes {
		needs = append(needs, need{
			fmt.Sprintf("no item has text that starts with %q, as --strip-prefix says", prefix),
			func(attrs writer.Attrs) bool { return hasPrefix(attrs, prefix) },
		})
	}
	// Looking for an attribute removes it, so those within others come first.
	paths := slices.Compact(slices.Sorted(slices.Values(r.Drop)))
	for _, path := range slices.Backward(paths) {
		attribute("--drop", path)
	}
	if r.ValuesField != "" {
		attribute("--values-field", r.ValuesField)
	}
	return needs
}

// maxNamesShown bounds the list of attributes in a message.
const maxNamesShown = 40

// Check reads items until it has seen all that the options name, which the first
// item nearly always shows. A mistyped name must be found before anything is
// written: a corrected import would not replace those readings, but double them.
func (r *Reader) Check(items iter.Seq2[writer.Item, error]) error {
	needs, seen := r.needs(), map[string]bool{}
	if len(needs) == 0 {
		return nil
	}
	for item, err := range items {
		if err != nil {
			return err
		}
		r.openPayload(item.Attrs)
		for name := range item.Attrs {
			if len(seen) < maxNamesShown {
				seen[name] = true
			}
		}
		needs = slices.DeleteFunc(needs, func(n need) bool { return n.metBy(item.Attrs) })
		if len(needs) == 0 {
			return nil
		}
	}
	if len(seen) == 0 {
		return nil // the table is empty
	}
	return fmt.Errorf("%s, so nothing was written; the attributes are spelt %s",
		needs[0].missing, quoted(slices.Sorted(maps.Keys(seen))))
}

func quoted(names []string) string { return strings.Trim(fmt.Sprintf("%q", names), "[]") }

func hasPrefix(attrs writer.Attrs, prefix string) bool {
	for _, attr := range attrs {
		switch v := attr.(type) {
		case *types.AttributeValueMemberS:
			if strings.HasPrefix(v.Value, prefix) {
				return true
			}
		case *types.AttributeValueMemberM:
			if hasPrefix(v.Value, prefix) {
				return true
			}
		}
	}
	return false
}
