// Command handler is the usual SQS handler, which stores one item an event.
//
// TABLE names the table. WRITE is "batch" for BatchWriteItem or "put" for one
// PutItem each. SCHEMA is "known" to decode into a struct, which is faster, or
// "any" for a map.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/aws/aws-lambda-go/events"
	"github.com/aws/aws-lambda-go/lambda"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/dynamodb/attributevalue"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"golang.org/x/sync/errgroup"

	"github.com/hotshard/hotshard/loadgen/speed/baseline"
)

const workers = 16

type item = map[string]types.AttributeValue

type handler struct {
	db        *dynamodb.Client
	table     string
	batchSize int
	decode    func(*events.SQSMessage) ([]item, error)
}

func main() {
	pool := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost = workers })
	cfg, err := config.LoadDefaultConfig(context.Background(), config.WithHTTPClient(pool))
	if err != nil {
		log.Fatal(err)
	}
	h := handler{db: dynamodb.NewFromConfig(cfg), table: os.Getenv("TABLE"), batchSize: 25, decode: decodeKnown}
	if os.Getenv("WRITE") == "put" {
		h.batchSize = 1
	}
	if os.Getenv("SCHEMA") == "any" {
		h.decode = decodeAny
	}
	lambda.Start(h.handle)
}

func (h handler) handle(ctx context.Context, batch events.SQSEvent) (events.SQSEventResponse, error) {
	response := events.SQSEventResponse{BatchItemFailures: []events.SQSBatchItemFailure{}}
	items := make([]item, 0, len(batch.Records))
	for i := range batch.Records {
		decoded, err := h.decode(&batch.Records[i])
		if err != nil {
			response.BatchItemFailures = append(response.BatchItemFailures, events.SQSBatchItemFailure{ItemIdentifier: batch.Records[i].MessageId})
		}
		items = append(items, decoded...)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for some := range slices.Chunk(items, h.batchSize) {
		group.Go(func() error { return h.write(ctx, some) })
	}
	return response, group.Wait()
}

func decodeKnown(m *events.SQSMessage) ([]item, error) {
	var r baseline.Reading
	if err := json.Unmarshal([]byte(m.Body), &r); err != nil {
		return nil, err
	}
	attrs, err := attributevalue.MarshalMap(r)
	if err != nil {
		return nil, err
	}
	attrs["sk"] = &types.AttributeValueMemberS{Value: strconv.FormatInt(r.Time, 10)}
	return []item{attrs}, nil
}

// decodeAny takes one object a line. Its keys allow for two readings at one time.
func decodeAny(m *events.SQSMessage) (items []item, _ error) {
	for line := range bytes.Lines([]byte(m.Body)) {
		var values map[string]any
		if err := json.Unmarshal(line, &values); err != nil {
			return nil, err
		}
		values["pk"], values["sk"] = values["deviceId"], fmt.Sprint(values["ts"], "#", m.MessageId[:8], "#", len(items))
		delete(values, "deviceId")
		delete(values, "ts")
		attrs, err := attributevalue.MarshalMap(values)
		if err != nil {
			return nil, err
		}
		items = append(items, attrs)
	}
	return items, nil
}

func (h handler) write(ctx context.Context, items []item) error {
	if h.batchSize == 1 {
		_, err := h.db.PutItem(ctx, &dynamodb.PutItemInput{TableName: &h.table, Item: items[0]})
		return err
	}
	requests := make([]types.WriteRequest, len(items))
	for i := range items {
		requests[i].PutRequest = &types.PutRequest{Item: items[i]}
	}
	left := map[string][]types.WriteRequest{h.table: requests}
	for wait := 50 * time.Millisecond; ; wait = min(2*wait, time.Second) {
		out, err := h.db.BatchWriteItem(ctx, &dynamodb.BatchWriteItemInput{RequestItems: left})
		if err != nil || len(out.UnprocessedItems) == 0 {
			return err
		}
		left = out.UnprocessedItems
		time.Sleep(rand.N(wait))
	}
}
