package main

import (
	"context"
	"math"
	"path"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	cwtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatch/types"

	"github.com/hotshard/hotshard/internal/service/queues"
)

const (
	// lookBack covers the few minutes that CloudWatch can run behind.
	lookBack = 10 * time.Minute
	// recentMinutes is more than one because the newest is usually incomplete.
	recentMinutes = 3
)

// estimateWait returns, in seconds, the age of the oldest message and how long one
// sent now would wait, if messages go on leaving as fast as in the busiest of
// the last minutes. Each is nil if CloudWatch has nothing to tell it by.
func estimateWait(ctx context.Context, client *cloudwatch.Client, url string, depth queues.Depth) (age, wait *float64, _ error) {
	if depth.Total == 0 {
		return new(0.0), new(0.0), nil
	}
	query := func(id, metric, statistic string) cwtypes.MetricDataQuery {
		return cwtypes.MetricDataQuery{Id: &id, MetricStat: &cwtypes.MetricStat{Period: aws.Int32(60), Stat: &statistic, Metric: &cwtypes.Metric{
			Namespace: new("AWS/SQS"), MetricName: &metric,
			Dimensions: []cwtypes.Dimension{{Name: new("QueueName"), Value: new(path.Base(url))}},
		}}}
	}
	now := time.Now()
	out, err := client.GetMetricData(ctx, &cloudwatch.GetMetricDataInput{
		StartTime: new(now.Add(-lookBack)), EndTime: new(now.Add(time.Minute)), ScanBy: cwtypes.ScanByTimestampDescending,
		MetricDataQueries: []cwtypes.MetricDataQuery{
			query("age", "ApproximateAgeOfOldestMessage", "Maximum"),
			query("deleted", "NumberOfMessagesDeleted", "Sum"),
		},
	})
	if err != nil {
		return nil, nil, err
	}
	for _, result := range out.MetricDataResults {
		if len(result.Values) == 0 {
			continue
		}
		if aws.ToString(result.Id) == "age" {
			age = new(math.Round(result.Values[0]))
		} else if perMinute := slices.Max(result.Values[:min(len(result.Values), recentMinutes)]); perMinute > 0 {
			wait = new(math.Ceil(float64(depth.Total) / perMinute * 60))
		}
	}
	return age, wait, nil
}
