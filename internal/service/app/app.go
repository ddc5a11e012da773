// Package app turns settings into stores, once, for the Lambda binary, the
// command line, the HTTP API and loadgen. Each part is built when first asked
// for, so a program needs only the settings of the job that it does.
package app

import (
	"cmp"
	"errors"
	"sync"
	"time"
	_ "time/tzdata" // Lambda's minimal image has no zone files

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/hotshard/hotshard/counter"
	"github.com/hotshard/hotshard/inventory"
	"github.com/hotshard/hotshard/producer"
	"github.com/hotshard/hotshard/telemetry"
	"github.com/hotshard/hotshard/writer"
)

// sendConcurrency lets a whole batch of bad messages be set aside within the
// function's margin.
const sendConcurrency = 32

// An App is one process's stores, all on one writer.
type App struct {
	Settings Settings
	AWS      aws.Config
	Writer   *writer.Writer

	SQS       func() *sqs.Client
	Sender    func() *producer.Sender
	Telemetry func() (*telemetry.Store, error)
	Counters  func() (*counter.Store, error)
	Inventory func() (*inventory.Store, error)
}

// New makes no request.
func New(awsConfig aws.Config, settings Settings, cfg writer.Config) (*App, error) {
	writers, _ := settings.count(Writers) // the telemetry store reports a bad one
	cfg.StartRate = cmp.Or(cfg.StartRate, writer.StartRateFor(writers))
	w, err := writer.New(awsConfig, cfg)
	if err != nil {
		return nil, err
	}
	a := &App{Settings: settings, AWS: awsConfig, Writer: w}
	a.SQS = sync.OnceValue(func() *sqs.Client { return sqs.NewFromConfig(awsConfig) })
	a.Sender = sync.OnceValue(func() *producer.Sender {
		sender, _ := producer.NewSender(awsConfig, producer.SenderConfig{Concurrency: sendConcurrency}) // a constant config is valid
		return sender
	})
	a.Telemetry = store(a, TelemetryTable, telemetry.New, settings.telemetryConfig)
	a.Counters = store(a, LedgerTable, counter.New, settings.counterConfig)
	a.Inventory = store(a, LedgerTable, inventory.New, settings.inventoryConfig)
	return a, nil
}

func store[S, C any](a *App, table Setting, open func(*writer.Writer, string, C) (*S, error), config func() (C, error)) func() (*S, error) {
	return sync.OnceValues(func() (*S, error) {
		name, err := a.Settings.Require(table)
		if err != nil {
			return nil, err
		}
		cfg, err := config()
		if err != nil {
			return nil, err
		}
		s, err := open(a.Writer, name, cfg)
		if err != nil {
			return nil, SettingError{err}
		}
		return s, nil
	})
}

func (get Settings) counterConfig() (counter.Config, error) {
	days, err := get.count(CounterReceiptDays)
	inbox, bad := get.usesInbox()
	return counter.Config{ReceiptLife: time.Duration(days) * 24 * time.Hour, Inbox: inbox}, errors.Join(err, bad)
}

func (get Settings) inventoryConfig() (inventory.Config, error) {
	seconds, err := get.count(SweepGraceSeconds)
	inbox, bad := get.usesInbox()
	return inventory.Config{SweepGrace: time.Duration(seconds) * time.Second, Inbox: inbox}, errors.Join(err, bad)
}

// usesInbox is true only in the ledger API, where each caller has a process. The
// other programs group their own operations, and may lack the permission to query.
func (get Settings) usesInbox() (bool, error) {
	on, err := get.boolean(LedgerInbox)
	return on && get(Role) == "ledger-api", err
}

func (get Settings) telemetryConfig() (cfg telemetry.Config, err error) {
	count := func(s Setting) int {
		n, bad := get.count(s)
		err = errors.Join(err, bad)
		return n
	}
	cfg.MinShards = count(MinShards)
	cfg.MaxShards = count(MaxShards)
	if get(MaxShards) == "" {
		cfg.MaxShards = max(cfg.MaxShards, cfg.MinShards)
	}
	cfg.Writers = count(Writers)
	cfg.MaxDeviceRate = count(MaxDeviceRate)
	cfg.Retention = time.Duration(count(RetentionDays)) * 24 * time.Hour
	shares, bad := get.boolean(SharePages)
	cfg.NoSharedPages = !shares
	return cfg, errors.Join(err, bad)
}
