package main

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/hotshard/hotshard/loadgen/internal/burst"
	"github.com/hotshard/hotshard/loadgen/internal/rush"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/stack"
)

// Limits. The sandbox keeps every item and every waiting message in memory.
const (
	minDuration    = time.Second
	maxDuration    = 10 * time.Minute
	maxDrain       = time.Hour
	maxProcesses   = 1000
	maxCallers     = 10_000
	maxReceiveTime = time.Second
	// The fleet of steady. Its replay stores over a hundred events for each device.
	maxDevices         = 200_000
	minEvery, maxEvery = time.Second, time.Hour
	maxSteadyRate      = 10_000
)

var (
	bursts = map[string]burst.Scenario{burst.Rollout.Name: burst.Rollout, burst.Runaway.Name: burst.Runaway}
	rushes = map[string]rush.Scenario{
		rush.FlashSale.Name: rush.FlashSale, rush.Carts.Name: rush.Carts,
		rush.Buckets.Name: rush.Buckets, rush.Counter.Name: rush.Counter,
	}
)

const help = `Put hotshard under load, check every result, and compare it with the usual ways of
writing to DynamoDB. It runs in a sandbox inside this process, a model of AWS that needs
no account, unless you name a --stack.

Scenarios:
  rollout      50,000 devices, 300 of them in a burst: 7,657 events a second (the default)
  steady       50,000 devices report every 30 s for hours: what storing and reading cost
  runaway      one gateway sends 2 MB a second to a table that looks idle
  flash-sale   250,000 buyers, 1,000 at a time, want one product with 200,000 units
  carts        buyers of three hot products, some with carts of all three and some with holds
  buckets      60 buyers want 40 units in 4 buckets
  counter      1,000 callers add to one counter

The exit status is 1 if hotshard lost, repeated or changed anything, and 2 for a wrong call.`

const examples = `  go run ./loadgen                                       the rollout, in under a minute
  go run ./loadgen steady --devices 1000 --every 1m      your fleet on an ordinary day
  go run ./loadgen steady --via stream --compare         single events through Kinesis
  go run ./loadgen runaway --compare --report run.html   six strategies, with charts
  go run ./loadgen rollout --faults --seed 7             kills, lost replies and repeats
  go run ./loadgen flash-sale --compare --processes 8    eight writers on one product
  go run ./loadgen flash-sale --compare --via http       a function for each buyer
  go run ./loadgen counter --json | jq .runs[0].perSecond
  go run ./loadgen rollout --stack hotshard --yes        your deployed stack; costs money`

// A job is one call of the program.
type job struct {
	scenario        string
	duration, drain time.Duration
	receiveTime     time.Duration
	parameters      map[string]string
	via             string
	processes       int
	callers         int
	devices         int
	every           time.Duration
	seed            uint64
	report, stack   string

	compare, faults, packed, json, yes bool

	stdout, stderr io.Writer
}

func newCommand(stdout, stderr io.Writer) *cobra.Command {
	j := &job{scenario: burst.Rollout.Name, stdout: stdout, stderr: stderr}
	command := &cobra.Command{
		Use: "loadgen [SCENARIO]", Long: help, Example: examples,
		SilenceUsage: true, SilenceErrors: true,
		RunE: func(command *cobra.Command, args []string) error {
			if err := j.validate(args, command.Flags().Changed); err != nil {
				return wrongCall{err}
			}
			return j.run(command.Context())
		},
	}
	command.SetOut(stdout)
	command.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return wrongCall{fmt.Errorf("%w; see --help", err)} })

	flags := command.Flags()
	flags.SortFlags = false
	flags.DurationVar(&j.duration, "duration", 30*time.Second, "how long telemetry is sent, or the most time that callers get")
	flags.BoolVar(&j.compare, "compare", false, "also run the baselines, on the same traffic")
	flags.BoolVar(&j.faults, "faults", false, "kill functions, lose replies, and repeat and reorder messages")
	flags.StringVar(&j.via, "via", "", "the way in: queue (default) or stream; for the ledger go (default), queue or http")
	flags.IntVar(&j.processes, "processes", 1, "writers that share no memory, for a ledger scenario")
	flags.IntVar(&j.callers, "callers", 0, "how many wait at once in a ledger scenario (default: the scenario's)")
	flags.IntVar(&j.devices, "devices", 50_000, "the devices of steady")
	flags.DurationVar(&j.every, "every", 30*time.Second, "how often each device of steady reports")
	flags.BoolVar(&j.packed, "packed", false, "send to hotshard's queue through the producer, which packs messages")
	flags.DurationVar(&j.drain, "drain", 0, "the most time that the queue gets to empty (default 30s, on a stack 2m)")
	flags.DurationVar(&j.receiveTime, "receive-time", model.Published().ReceiveTime,
		"how long each of Lambda's receives of ten messages takes")
	flags.StringToStringVar(&j.parameters, "parameter", nil, "a template parameter, as `Name=value`")
	flags.Uint64Var(&j.seed, "seed", 1, "decides the traffic and the faults")
	flags.BoolVar(&j.json, "json", false, "print one JSON object in place of the summary")
	flags.StringVar(&j.report, "report", "", "also write a page with charts to `FILE.html`")
	flags.StringVar(&j.stack, "stack", "", "send telemetry to the deployed stack `NAME`, and delete it afterwards")
	flags.BoolVar(&j.yes, "yes", false, "accept the estimated cost of --stack")
	return command
}

// telemetry returns the job's scenario, if it is one of telemetry.
func (j *job) telemetry() (s burst.Scenario, ok bool) {
	if j.scenario == burst.SteadyName {
		return burst.Steady(j.devices, j.every), true
	}
	s, ok = bursts[j.scenario]
	return s, ok
}

func (j *job) validate(args []string, given func(flag string) bool) error {
	if len(args) > 1 {
		return fmt.Errorf("name one scenario, not %d: %q", len(args), args)
	}
	if len(args) == 1 {
		j.scenario = args[0]
	}
	_, telemetry := j.telemetry()
	steady := j.scenario == burst.SteadyName
	_, ledger := rushes[j.scenario]
	via, streamed := rush.Via(j.via), j.via == burst.ViaStream
	modelsQueue := given("receive-time") || given("parameter")
	for _, rule := range []struct {
		broken  bool
		message string
	}{
		{!telemetry && !ledger, fmt.Sprintf("there is no scenario %q: choose rollout, steady, runaway, flash-sale, carts, buckets or counter", j.scenario)},
		{j.duration < minDuration || j.duration > maxDuration, fmt.Sprintf("--duration must be from %v to %v, not %v", minDuration, maxDuration, j.duration)},
		{given("drain") && (j.drain <= 0 || j.drain > maxDrain), fmt.Sprintf("--drain must be above 0 and at most %v, not %v", maxDrain, j.drain)},
		{j.processes < 1 || j.processes > maxProcesses, fmt.Sprintf("--processes must be from 1 to %d, not %d", maxProcesses, j.processes)},
		{telemetry && j.processes != 1, "--processes is for the ledger scenarios: telemetry has as many functions as the template allows"},
		{telemetry && given("via") && j.via != burst.ViaQueue && !streamed,
			fmt.Sprintf("--via must be queue or stream for telemetry, not %q", j.via)},
		{streamed && j.stack != "", "--via stream runs only on the sandbox"},
		{streamed && j.parameters["TelemetryStream"] == "OFF", "--via stream needs TelemetryStream=ON_DEMAND or PROVISIONED"},
		{ledger && given("via") && !via.Valid(), fmt.Sprintf("--via must be go, queue or http for %s, not %q", j.scenario, j.via)},
		{telemetry && given("callers"), "--callers is for the ledger scenarios"},
		{given("callers") && (j.callers < 1 || j.callers > maxCallers), fmt.Sprintf("--callers must be from 1 to %d, not %d", maxCallers, j.callers)},
		{via == rush.HTTP && given("processes"), "--via http has a process for each caller: set --callers"},
		{ledger && j.packed && via != rush.Queue, "--packed needs --via queue: " + j.scenario + " otherwise uses no queue"},
		{ledger && (given("drain") || given("receive-time")), "--drain and --receive-time are for rollout, steady and runaway"},
		{rushes[j.scenario].Mixed && j.compare, j.scenario + " has no baselines: they sell neither carts nor holds"},
		{j.receiveTime < 0 || j.receiveTime > maxReceiveTime, fmt.Sprintf("--receive-time must be from 0 to %v", maxReceiveTime)},
		{modelsQueue && j.stack != "", "--receive-time and --parameter are for the sandbox"},
		{!steady && (given("devices") || given("every")), "--devices and --every are for steady"},
		{j.devices < 1 || j.devices > maxDevices, fmt.Sprintf("--devices must be from 1 to %d, not %d", maxDevices, j.devices)},
		{j.every < minEvery || j.every > maxEvery, fmt.Sprintf("--every must be from %v to %v, not %v", minEvery, maxEvery, j.every)},
		{float64(j.devices) > maxSteadyRate*j.every.Seconds(), fmt.Sprintf("steady sends at most %d events a second", maxSteadyRate)},
		{steady && (j.stack != "" || j.faults), "steady runs only on the sandbox and with no faults: it covers hours, in virtual time"},
		{steady && j.parameters["SharePages"] != "", "steady sets SharePages itself: --compare runs it both ways"},
		{given("stack") && j.stack == "", "--stack needs a name"},
		{given("report") && j.report == "", "--report needs a file name"},
		{j.stack != "" && ledger, j.scenario + " runs only on the sandbox: products, counters and their receipts cannot be deleted, so it would leave them in your table"},
		{j.stack != "" && (j.compare || j.faults), "--compare and --faults need the sandbox: a stack has no baselines and no way to inject faults"},
	} {
		if rule.broken {
			return errors.New(rule.message)
		}
	}
	if _, err := stack.Load(stack.Config{Parameters: j.parameters}); err != nil {
		return fmt.Errorf("--parameter: %w", err)
	}
	return nil
}
