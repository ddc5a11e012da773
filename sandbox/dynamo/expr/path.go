package expr

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/hotshard/hotshard/sandbox/dynamo/attr"
)

// A step is a map member or, if it has no name, a list index.
type step struct {
	name  string
	index int
}

func (st step) String() string { return cmp.Or(st.name, "["+strconv.Itoa(st.index)+"]") }

func compareSteps(a, b step) int { return cmp.Or(cmp.Compare(a.name, b.name), a.index-b.index) }

func (st step) fits(v attr.Value) bool {
	if st.name == "" {
		return v.Kind() == attr.List
	}
	return v.Kind() == attr.Map
}

func (st step) get(v attr.Value) attr.Value {
	if !st.fits(v) {
		return ""
	}
	if st.name != "" {
		return v.Item().Get(st.name)
	}
	if elements := slices.Collect(v.Elements()); st.index < len(elements) {
		return elements[st.index]
	}
	return ""
}

// A path leads from an item to a value. Its first step has a name.
type path []step

func (p path) get(it attr.Item) attr.Value {
	v := it.Get(p[0].name)
	for _, st := range p[1:] {
		v = st.get(v)
	}
	return v
}

// set returns parent with v at the path, or without the path if v is zero.
func (p path) set(parent, v attr.Value) (attr.Value, error) {
	if len(p) == 0 {
		return v, nil
	}
	st := p[0]
	if !st.fits(parent) {
		return "", attr.Invalid("The document path provided in the update expression is invalid for update")
	}
	child, err := p[1:].set(st.get(parent), v)
	if err != nil {
		return "", err
	}
	if st.name != "" {
		return parent.Item().With(st.name, child).Value(), nil
	}
	elements := slices.Collect(parent.Elements())
	if st.index < len(elements) {
		elements[st.index] = child
	} else {
		elements = append(elements, child)
	}
	return attr.Collection(attr.List, slices.DeleteFunc(elements, func(e attr.Value) bool { return e == "" })), nil
}

// Projection picks parts of an item. A nil Projection picks all of it.
type Projection []path

// Projection binds a ProjectionExpression.
func (s *Scope) Projection(text *string) (p Projection) {
	for _, n := range s.bind("ProjectionExpression", text, (*parser).projection) {
		p = append(p, s.resolve(n.path))
	}
	s.disjoint("ProjectionExpression", p)
	return p
}

// Apply returns the picked parts of it.
func (p Projection) Apply(it attr.Item) attr.Item {
	if p == nil {
		return it
	}
	return p.pick(it.Value()).Item()
}

func (p Projection) pick(v attr.Value) attr.Value {
	below := map[step]Projection{}
	for _, steps := range p {
		if len(steps) == 0 {
			return v
		}
		below[steps[0]] = append(below[steps[0]], steps[1:])
	}
	var members []attr.Attribute
	var elements []attr.Value
	for _, st := range slices.SortedFunc(maps.Keys(below), compareSteps) {
		if child := below[st].pick(st.get(v)); child != "" {
			members, elements = append(members, attr.Attribute{Name: st.name, Value: child}), append(elements, child)
		}
	}
	switch {
	case members == nil:
		return ""
	case v.Kind() == attr.List:
		return attr.Collection(attr.List, elements)
	default:
		return attr.NewItem(members...).Value()
	}
}
