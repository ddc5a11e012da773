// Package wire holds what the sandbox's services share: the shape of an
// operation and of an error in the AWS JSON protocol.
package wire

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
)

// The one account and Region of the sandbox.
const (
	Account = "000000000000"
	Region  = "us-east-1"
)

// An Operation answers one request body with a value to encode, or an *Error.
type Operation func(ctx context.Context, body []byte) (any, error)

// Operations maps names such as "PutItem" to their code.
type Operations map[string]Operation

// Handle adapts a typed function. A request member that In lacks is refused,
// so the sandbox never silently ignores what it does not implement.
func Handle[In, Out any](fn func(context.Context, *In) (Out, error)) Operation {
	return func(ctx context.Context, body []byte) (any, error) {
		in := new(In)
		if err := json.Unmarshal(body, in, json.RejectUnknownMembers(true)); err != nil {
			if refusal, ok := errors.AsType[*Error](err); ok {
				return nil, refusal
			}
			return nil, Errorf("ValidationException", "malformed, or not implemented by the sandbox: %v", err)
		}
		return fn(ctx, in)
	}
}

// Error is a service's error reply.
type Error struct {
	Status  int
	Code    string
	Message string
	// Members are further members of the reply, such as CancellationReasons.
	Members map[string]any
	// QueryCode is the older name that SQS also sends, in x-amzn-query-error.
	QueryCode string
}

// Errorf returns an error with status 400.
func Errorf(code, format string, args ...any) *Error {
	return &Error{Status: http.StatusBadRequest, Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Code + ": " + e.Message }
