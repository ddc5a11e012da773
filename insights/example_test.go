package insights_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"

	"github.com/hotshard/hotshard/insights"
	"github.com/hotshard/hotshard/sandbox"
)

func Example() {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	awsConfig := busyTable(ctx) // in a program: config.LoadDefaultConfig(ctx)

	checker, err := insights.New(awsConfig, insights.Config{})
	if err != nil {
		log.Print(err)
		return
	}
	report, err := checker.Check(ctx, "readings", 15*time.Minute)
	if err != nil {
		log.Print(err) // insights.ErrCannotTell if there is nothing to judge by
		return
	}
	busiest := report.Devices[0]
	fmt.Printf("%s; %s is busiest, on %d shards\n", report.Verdict, busiest.ID, busiest.Shards)
	// Output: healthy; gateway is busiest, on 2 shards
}

// busyTable returns a local stand-in for AWS, with a table that has had some writes.
func busyTable(ctx context.Context) aws.Config {
	stack, err := sandbox.New(sandbox.Config{})
	if err != nil {
		log.Panic(err)
	}
	context.AfterFunc(ctx, stack.Close)
	awsConfig := stack.AWS
	db, table := dynamodb.NewFromConfig(awsConfig), new("readings")
	must := func(_ any, err error) {
		if err != nil {
			log.Panic(err)
		}
	}
	must(db.CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName: table, BillingMode: types.BillingModePayPerRequest,
		KeySchema: []types.KeySchemaElement{{AttributeName: new("pk"), KeyType: types.KeyTypeHash}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: new("pk"),
			AttributeType: types.ScalarAttributeTypeS}},
	}))
	must(db.UpdateContributorInsights(ctx, &dynamodb.UpdateContributorInsightsInput{TableName: table,
		ContributorInsightsAction: types.ContributorInsightsActionEnable}))
	for _, key := range []string{"gateway#0", "gateway#1", "gateway#0", "gateway#1", "sensor#0"} {
		must(db.PutItem(ctx, &dynamodb.PutItemInput{TableName: table,
			Item: map[string]types.AttributeValue{"pk": &types.AttributeValueMemberS{Value: key}}}))
	}
	return awsConfig
}
