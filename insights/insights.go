// Package insights tells why a DynamoDB table throttles: a hot key, or too
// little capacity. It reads the table's Contributor Insights rules and
// CloudWatch metrics, and works on any table, however it is keyed.
//
// A check needs the permissions dynamodb:DescribeTable,
// dynamodb:DescribeContributorInsights, cloudwatch:GetInsightRuleReport and
// cloudwatch:GetMetricData. It reads no item and changes nothing.
package insights

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatch"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
)

const (
	// DefaultTop is how many devices and keys a Report lists unless told otherwise.
	DefaultTop = 10
	// MaxTop is the most that a Report can be told to list.
	MaxTop = 100
	// MaxSince is how far back one check can look.
	MaxSince = 24 * time.Hour
)

// ErrCannotTell means that there is nothing to judge by: Contributor Insights
// is off or has failed, or has no data for the time asked about.
var ErrCannotTell = errors.New("cannot tell")

// Config tunes a Checker. The zero value works.
type Config struct {
	// Top is how many devices and how many keys a Report lists, up to MaxTop.
	// The verdict does not depend on it.
	Top int
}

// A Checker checks tables. It is safe for concurrent use.
type Checker struct {
	db    *dynamodb.Client
	watch *cloudwatch.Client
	top   int
}

// New returns a Checker for the account and Region of awsConfig.
func New(awsConfig aws.Config, cfg Config) (*Checker, error) {
	if cfg.Top < 0 || cfg.Top > MaxTop {
		return nil, fmt.Errorf("insights: Top is %d; use 1 to %d, or 0 for %d", cfg.Top, MaxTop, DefaultTop)
	}
	return &Checker{
		db:    dynamodb.NewFromConfig(awsConfig),
		watch: cloudwatch.NewFromConfig(awsConfig),
		top:   cmp.Or(cfg.Top, DefaultTop),
	}, nil
}

// Check judges the time from since ago until now, widened to whole minutes.
// Without the data to judge by it returns [ErrCannotTell], never [Healthy].
func (c *Checker) Check(ctx context.Context, table string, since time.Duration) (Report, error) {
	if table == "" {
		return Report{}, errors.New("name the table to check")
	}
	if since <= 0 || since > MaxSince {
		return Report{}, fmt.Errorf("cannot look back %v: give a time above zero and up to %v, such as 15m",
			since, MaxSince)
	}
	now := time.Now().UTC()
	e := &evidence{from: now.Add(-since).Truncate(time.Minute), to: now.Truncate(time.Minute).Add(time.Minute)}
	if err := c.gather(ctx, table, e); err != nil {
		return Report{}, err
	}
	return e.report(c.top)
}
