package stack_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/dynamodb"

	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/sandboxtest"
	"github.com/hotshard/hotshard/sandbox/stack"
)

func TestStorageCreateTablesLeavesExistingOnesAndChecksThem(t *testing.T) {
	tables := sandboxtest.Storage(t)
	client := dynamodb.NewFromConfig(tables.AWS)
	created, err := stack.CreateTables(t.Context(), client, stack.TableNames{Telemetry: tables.TelemetryTable, Ledger: tables.LedgerTable})
	if err != nil || len(created) != 0 {
		t.Errorf("created %v, error %v", created, err)
	}
	ttl, err := client.DescribeTimeToLive(t.Context(), &dynamodb.DescribeTimeToLiveInput{TableName: &tables.LedgerTable})
	if err != nil || *ttl.TimeToLiveDescription.AttributeName != "ttl" {
		t.Errorf("TTL %+v, error %v", ttl, err)
	}
	_, err = stack.CreateTables(t.Context(), client, stack.TableNames{Ledger: tables.TelemetryTable})
	if err == nil || !strings.Contains(err.Error(), "without the index holds") {
		t.Errorf("got %v", err)
	}
}

func TestCreateTablesMakesOnlyTheNamedOnes(t *testing.T) {
	client := dynamodb.NewFromConfig(sandboxtest.New(t, model.Config{}).AWS)
	created, err := stack.CreateTables(t.Context(), client, stack.TableNames{Telemetry: "readings"})
	if err != nil || !slices.Equal(created, []string{"readings"}) {
		t.Errorf("created %v, error %v", created, err)
	}
}

func TestCreateRefusesATableWithOtherKeys(t *testing.T) {
	client := dynamodb.NewFromConfig(sandboxtest.New(t, model.Config{}).AWS)
	old := load(t, nil).Tables[stack.TelemetryTable].Input
	old.TableName, old.AttributeDefinitions[1].AttributeType = new("old"), "N"
	if _, err := client.CreateTable(t.Context(), &old); err != nil {
		t.Fatal(err)
	}
	_, err := stack.CreateTables(t.Context(), client, stack.TableNames{Telemetry: "old"})
	if err == nil || !strings.Contains(err.Error(), "keys [pk (S) sk (N)]") {
		t.Errorf("got %v", err)
	}
}

func TestDeployedQueuesAreTheTemplates(t *testing.T) {
	env := sandboxtest.NewWith(t, model.Config{}, everyOption)
	for id, want := range env.Stack.Queues {
		q := env.Stack.Queue(id)
		got := q.Settings()
		if q.URL() != want.URL || q.ARN() != want.ARN || got.Visibility != want.Visibility || got.Retention != want.Retention ||
			got.FIFO != want.FIFO || got.DeadLetterQueue != env.Stack.Queues[want.DeadLetterQueue].Name || got.MaxReceiveCount != want.MaxReceiveCount {
			t.Errorf("%s: got %+v, want %+v", id, got, want)
		}
	}
	if m := env.Stack.MappingConfig(stack.TelemetryQueue, nil); m.Window != time.Minute || m.BatchSize != 10_000 || m.Timeout != time.Minute {
		t.Errorf("mapping %+v", m)
	}
}
