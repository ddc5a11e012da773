package insights

import (
	"context"
	"fmt"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"
)

// readMetrics fills in the traffic of the whole table and the throttles of its indexes.
func (c *Checker) readMetrics(ctx context.Context, e *evidence) error {
	in := &cloudwatch.GetMetricDataInput{StartTime: &e.from, EndTime: &e.to}
	sums := map[string]series{} // by query id
	ask := func(sum series, metric string, dimensions ...types.Dimension) {
		id := "m" + strconv.Itoa(len(sums))
		sums[id] = sum
		dimensions = append(dimensions, types.Dimension{Name: aws.String("TableName"), Value: &e.table})
		stat := &types.MetricStat{
			Metric: &types.Metric{Namespace: aws.String("AWS/DynamoDB"), MetricName: &metric, Dimensions: dimensions},
			Period: aws.Int32(60), Stat: aws.String("Sum"),
		}
		in.MetricDataQueries = append(in.MetricDataQueries, types.MetricDataQuery{Id: &id, MetricStat: stat})
	}
	both := map[string]*traffic{"Write": &e.writes, "Read": &e.reads}
	all := map[string]series{"Write": {}, "Read": {}}
	for access, t := range both {
		t.units, t.partitionThrottles, t.tableThrottles = series{}, series{}, series{}
		ask(t.units, "Consumed"+access+"CapacityUnits")
		ask(all[access], access+"ThrottleEvents")
		ask(t.partitionThrottles, access+"KeyRangeThroughputThrottleEvents")
		for _, limit := range []string{"ProvisionedThroughput", "MaxOnDemandThroughput", "AccountLimit"} {
			ask(t.tableThrottles, access+limit+"ThrottleEvents")
		}
		for index, throttles := range e.indexThrottles {
			ask(throttles, access+"ThrottleEvents",
				types.Dimension{Name: aws.String("GlobalSecondaryIndexName"), Value: &index})
		}
	}

	for pages := cloudwatch.NewGetMetricDataPaginator(c.watch, in); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return explain("cloudwatch:GetMetricData", err)
		}
		for _, result := range page.MetricDataResults {
			sum, status := sums[aws.ToString(result.Id)], result.StatusCode
			answered := status == types.StatusCodeComplete || status == types.StatusCodePartialData
			if !answered || sum == nil || len(result.Values) != len(result.Timestamps) {
				return fmt.Errorf("%w: CloudWatch did not return the metric %s (%s); try again, "+
					"and check the permission cloudwatch:GetMetricData",
					ErrCannotTell, aws.ToString(result.Label), status)
			}
			for i, t := range result.Timestamps {
				sum[t.Unix()] += result.Values[i]
			}
		}
	}

	// A throttle whose reason has not been published must not go missing.
	for access, t := range both {
		for m, n := range all[access] {
			t.partitionThrottles[m] = max(t.partitionThrottles[m], n-t.tableThrottles[m])
		}
	}
	return nil
}
