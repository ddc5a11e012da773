// Command bare is the least that a function with a DynamoDB and an SQS client
// can do: it stores the first message of a batch in TABLE.
package main

import (
	"context"
	"log"
	"os"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
)

func main() {
	cfg, err := config.LoadDefaultConfig(context.Background())
	if err != nil {
		log.Fatal(err)
	}
	db, queues := dynamodb.NewFromConfig(cfg), sqs.NewFromConfig(cfg)
	lambda.Start(func(ctx context.Context, batch events.SQSEvent) (events.SQSEventResponse, error) {
		m := batch.Records[0]
		_, err := db.PutItem(ctx, &dynamodb.PutItemInput{TableName: aws.String(os.Getenv("TABLE")), Item: map[string]types.AttributeValue{
			"pk": &types.AttributeValueMemberS{Value: m.MessageId}, "sk": &types.AttributeValueMemberS{Value: m.Body},
		}})
		if err != nil {
			_, err = queues.SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: aws.String(os.Getenv("DLQ_URL")), MessageBody: &m.Body})
		}
		return events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}, err
	})
}
