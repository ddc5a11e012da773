// Command handler is the usual Lambda function on an SQS queue. It stores an item
// for each event in TABLE, and takes its messages from QUEUE_URL.
package main

import (
	"context"
	"log"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/config"

	"github.com/hotshard/hotshard/loadgen/internal/baseline"
)

// A rawHandler gets its payload as bytes. Lambda's library would decode the
// argument of a plain function, and so the batch would be decoded twice.
type rawHandler func(context.Context, []byte) ([]byte, error)

func (h rawHandler) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	return h(ctx, payload)
}

func main() {
	awsConfig, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	consumer := baseline.Consumer{
		Layout: baseline.Batched{}, Table: os.Getenv("TABLE"), QueueURL: os.Getenv("QUEUE_URL"),
		Stored: func(string, time.Time) {},
	}
	lambda.Start(rawHandler(consumer.Start(awsConfig)))
}
