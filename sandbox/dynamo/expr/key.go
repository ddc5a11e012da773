package expr

import (
	"cmp"
	"slices"

	"github.com/hotshard/hotshard/sandbox/dynamo/attr"
)

// KeyTest is one comparison of a KeyConditionExpression.
type KeyTest struct {
	Op     string // =, <, <=, >, >=, BETWEEN or begins_with
	Values []attr.Value
}

var mirrored = map[string]string{"<": ">", "<=": ">=", ">": "<", ">=": "<="}

// KeyCondition binds a KeyConditionExpression, and returns its tests by attribute.
func (s *Scope) KeyCondition(text *string) map[string]KeyTest {
	if text == nil {
		s.fail("Either the KeyConditions or KeyConditionExpression parameter must be specified in the request.")
	}
	tests := map[string]KeyTest{}
	s.keyTests(tests, s.bind("KeyConditionExpression", text, (*parser).condition))
	return tests
}

func (s *Scope) keyTests(tests map[string]KeyTest, nodes []*node) {
	for _, n := range nodes {
		switch n.op {
		case "AND":
			s.keyTests(tests, n.args)
		case "=", "<", "<=", ">", ">=", "BETWEEN", "begins_with":
			s.keyTest(tests, n.op, n.args)
		default:
			s.fail("Invalid operator used in KeyConditionExpression: %s", n.op)
		}
	}
}

func (s *Scope) keyTest(tests map[string]KeyTest, op string, args []*node) {
	if args[0].ref != "" && op != "BETWEEN" && op != "begins_with" {
		op, args = cmp.Or(mirrored[op], op), []*node{args[1], args[0]}
	}
	test := KeyTest{Op: op}
	for _, arg := range args[1:] {
		test.Values = append(test.Values, s.values.Get(arg.ref))
	}
	if len(args[0].path) != 1 || slices.Contains(test.Values, "") {
		s.fail("Invalid KeyConditionExpression: each condition must compare one top-level attribute with values")
		return
	}
	name := s.resolve(args[0].path)[0].name
	if _, twice := tests[name]; twice {
		s.fail("KeyConditionExpressions must only contain one condition per key")
	}
	tests[name] = test
}
