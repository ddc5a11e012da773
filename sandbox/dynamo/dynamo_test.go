package dynamo_test

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
	"github.com/aws/smithy-go"

	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/sandbox/model"
)

const table = "things"

type item = map[string]types.AttributeValue

// A fixture is one table behind the real SDK, with retries off.
type fixture struct {
	*testing.T
	*dynamo.Service
	db *dynamodb.Client
}

// run runs a test in virtual time. The table is on demand if writeUnits is 0.
func run(t *testing.T, cfg dynamo.Config, writeUnits int64, test func(f fixture)) {
	synctest.Test(t, func(t *testing.T) {
		s := model.New(model.Config{DynamoDB: cfg})
		defer s.Close()
		f := fixture{t, s.DynamoDB, dynamodb.NewFromConfig(s.AWSConfig(), func(o *dynamodb.Options) { o.Retryer = aws.NopRetryer{} })}
		in := &dynamodb.CreateTableInput{
			TableName: new(table), BillingMode: types.BillingModePayPerRequest,
			KeySchema:            []types.KeySchemaElement{{AttributeName: new("pk"), KeyType: "HASH"}, {AttributeName: new("sk"), KeyType: "RANGE"}},
			AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new("pk"), AttributeType: "S"}, {AttributeName: new("sk"), AttributeType: "N"}},
		}
		if writeUnits > 0 {
			in.BillingMode = types.BillingModeProvisioned
			in.ProvisionedThroughput = &types.ProvisionedThroughput{ReadCapacityUnits: new(int64(100)), WriteCapacityUnits: &writeUnits}
		}
		must(f.db.CreateTable(t.Context(), in))
		test(f)
	})
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func errorOf[T any](_ T, err error) error { return err }

func key(pk string, sk int) item {
	return item{"pk": &types.AttributeValueMemberS{Value: pk}, "sk": &types.AttributeValueMemberN{Value: strconv.Itoa(sk)}}
}

// sized returns an item of exactly that many bytes, for a sort key from 1 to 99.
func sized(pk string, sk, bytes int) item {
	it := key(pk, sk)
	it["v"] = &types.AttributeValueMemberS{Value: strings.Repeat("x", bytes-len("pk"+pk+"sk"+"v")-2)}
	return it
}

func (f fixture) put(it item) error {
	return errorOf(f.db.PutItem(f.Context(), &dynamodb.PutItemInput{TableName: new(table), Item: it}))
}

func (f fixture) get(k item, consistent bool) item {
	return must(f.db.GetItem(f.Context(), &dynamodb.GetItemInput{TableName: new(table), Key: k, ConsistentRead: &consistent})).Item
}

func (f fixture) batch(items ...item) (unprocessed int, err error) {
	var requests []types.WriteRequest
	for _, it := range items {
		requests = append(requests, types.WriteRequest{PutRequest: &types.PutRequest{Item: it}})
	}
	out, err := f.db.BatchWriteItem(f.Context(), &dynamodb.BatchWriteItemInput{RequestItems: map[string][]types.WriteRequest{table: requests}})
	if err != nil {
		return 0, err
	}
	return len(out.UnprocessedItems[table]), nil
}

func (f fixture) query(pk string) *dynamodb.QueryOutput {
	return must(f.db.Query(f.Context(), &dynamodb.QueryInput{
		TableName: new(table), ConsistentRead: new(true), ReturnConsumedCapacity: "TOTAL",
		KeyConditionExpression: new("pk = :p"), ExpressionAttributeValues: item{":p": &types.AttributeValueMemberS{Value: pk}},
	}))
}

// want compares as text, so that a table of any types reads as one line.
func (f fixture) want(what string, got, want any) {
	f.Helper()
	if fmt.Sprint(got) != fmt.Sprint(want) {
		f.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// code returns an error's code, or "ok".
func code(err error) string {
	if api, ok := errors.AsType[smithy.APIError](err); ok {
		return api.ErrorCode()
	} else if err != nil {
		return err.Error()
	}
	return "ok"
}

// many returns n things, numbered from 1.
func many[T any](n int, one func(i int) T) (all []T) {
	for i := range n {
		all = append(all, one(i+1))
	}
	return all
}
