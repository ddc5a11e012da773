package function_test

import "github.com/hotshard/hotshard/sandbox/stack"

func init() {
	exercises[stack.FoldFunction] = func(rec *recorder, _ int) { rec.call(stack.FoldFunction, struct{}{}) }
}
