// Command lambda is the one binary behind every function of the stack.
// HOTSHARD_ROLE says which it is.
package main

import (
	"context"
	"log/slog"
	"os"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-lambda-go/lambdacontext"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/internal/service/function"
	"github.com/hotshard/hotshard/writer"
)

func main() {
	tuneRuntime()
	handler, err := newHandler()
	if err != nil {
		slog.New(slog.NewJSONHandler(os.Stderr, nil)).Error("cannot start", "cause", err)
		os.Exit(1)
	}
	lambda.Start(handler)
}

func newHandler() (lambda.Handler, error) {
	awsConfig, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		return nil, err
	}
	a, err := app.New(awsConfig, app.Environment, writer.Config{})
	if err != nil {
		return nil, err
	}
	return function.New(a, lambdacontext.FunctionName, os.Stdout)
}
