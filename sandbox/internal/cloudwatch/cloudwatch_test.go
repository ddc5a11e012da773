package cloudwatch_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/hotshard/hotshard/sandbox/model"
)

func TestReportsComeInWholeMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := model.New(model.Config{})
		defer s.Close()
		call := func(operation, members string) {
			if _, err := s.DynamoDB.Operations()[operation](t.Context(), []byte(`{"TableName":"things",`+members+`}`)); err != nil {
				t.Fatal(err)
			}
		}
		call("CreateTable", `"BillingMode":"PAY_PER_REQUEST",
			"KeySchema":[{"AttributeName":"pk","KeyType":"HASH"},{"AttributeName":"ts","KeyType":"RANGE"}],
			"AttributeDefinitions":[{"AttributeName":"pk","AttributeType":"S"},{"AttributeName":"ts","AttributeType":"N"}]`)
		call("UpdateContributorInsights", `"ContributorInsightsAction":"ENABLE"`)
		rule := fmt.Sprint("DynamoDBContributorInsights-SKC-things-", time.Now().UnixMilli())
		const key = `{"pk":{"S":"a"},"ts":{"N":"7"}}`
		call("PutItem", `"Item":`+key)
		time.Sleep(59 * time.Second)
		start := time.Now() // rounds down to the first write
		call("PutItem", `"Item":`+key)
		call("GetItem", `"ConsistentRead":true,"Key":`+key)
		time.Sleep(time.Second)
		call("PutItem", `"Item":`+key)
		end := time.Now().Add(time.Second)

		client := cloudwatch.NewFromConfig(s.AWSConfig())
		in := &cloudwatch.GetInsightRuleReportInput{RuleName: &rule, StartTime: &start, EndTime: &end, Period: new(int32(60))}
		report, err := client.GetInsightRuleReport(t.Context(), in)
		if err != nil {
			t.Fatal(err)
		}
		c := report.Contributors[0]
		if got := fmt.Sprint(report.KeyLabels, c.Keys, *c.Datapoints[0].ApproximateValue, *c.Datapoints[1].ApproximateValue); got != "[pk ts] [a 7] 7 3" {
			t.Errorf("got %s", got)
		}
		in.MaxContributorCount = new(int32(26))
		if _, err := client.GetInsightRuleReport(t.Context(), in); err == nil || !strings.Contains(err.Error(), "1 to 25") {
			t.Errorf("asking for 26 contributors gave %v", err)
		}
		in.MaxContributorCount = new(int32(25))
		in.RuleName = new("other")
		_, err = client.GetInsightRuleReport(t.Context(), in)
		if _, ok := errors.AsType[*types.ResourceNotFoundException](err); !ok {
			t.Errorf("an unknown rule gave %v", err)
		}

		metric := func(name string) (*cloudwatch.GetMetricDataOutput, error) {
			return client.GetMetricData(t.Context(), &cloudwatch.GetMetricDataInput{StartTime: &start, EndTime: &end, MetricDataQueries: []types.MetricDataQuery{{
				Id: new("m"), MetricStat: &types.MetricStat{Period: new(int32(60)), Stat: new("Sum"), Metric: &types.Metric{
					Namespace: new("AWS/DynamoDB"), MetricName: &name, Dimensions: []types.Dimension{{Name: new("TableName"), Value: new("things")}},
				}},
			}}})
		}
		for name, want := range map[string]string{"ConsumedWriteCapacityUnits": "[1 2]", "WriteThrottleEvents": "[]"} {
			if out, err := metric(name); err != nil || fmt.Sprint(out.MetricDataResults[0].Values) != want {
				t.Errorf("%s: got %+v, error %v; want %s", name, out, err, want)
			}
		}
		if _, err := metric("SystemErrors"); err == nil || !strings.Contains(err.Error(), "the sandbox has only") {
			t.Errorf("a metric that is not modelled gave %v", err)
		}
	})
}
