// Command hotshard sends, reads and repairs the data of a hotshard stack, and
// runs the whole stack on loopback. See hotshard --help.
package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/hotshard/hotshard/cmd/hotshard/internal/output"
	"github.com/hotshard/hotshard/internal/service/app"
	"github.com/hotshard/hotshard/ledger"
	"github.com/hotshard/hotshard/telemetry"
)

// Exit statuses, beside 0 for done.
const (
	exitFailed    = 1
	exitWrongCall = 2
	exitNo        = 3
	// exitClosedPipe is what a shell shows for SIGPIPE. A command that outlives the signal ends as quietly.
	exitClosedPipe = 141
)

var errInterrupted = errors.New("interrupted; it is safe to run this again from the start")

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	s := &session{}
	root := newRoot(s)
	root.SetArgs(hideNegativeNumbers(root, os.Args[1:]))
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return
	}
	if write, ok := errors.AsType[*fs.PathError](err); ok && errors.Is(write, syscall.EPIPE) {
		os.Exit(exitClosedPipe)
	}
	status := exitStatus(err, s.running)
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		err = errInterrupted
	}
	output.Notef("hotshard: %v", err)
	if status == exitWrongCall {
		output.Notef("See %s --help.", cmd.CommandPath())
	}
	os.Exit(status)
}

func newRoot(s *session) *cobra.Command {
	root := &cobra.Command{
		Use:   "hotshard",
		Short: "Telemetry, counters and stock on DynamoDB, with no hot key and nothing counted twice",
		Long: `hotshard sends, reads and repairs telemetry, counters and stock on DynamoDB.

Point it at a stack with --stack NAME, at a running "hotshard serve" with --local,
or at tables and queues with flags or HOTSHARD_* variables.

Exit status: 0 done, 1 failed, 2 wrong call, 3 a definite no.`,
		Example: `  hotshard serve &
  hotshard --local send readings.csv --wait
  hotshard --local query pump-7 --step 1m
  hotshard --stack prod insights`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	s.addFlags(root)
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Telemetry", []*cobra.Command{
			sendCommand(s), queryCommand(s), latestCommand(s), devicesCommand(s), fleetCommand(s),
			exportCommand(s), importCommand(s), deleteCommand(s), retentionCommand(s), foldCommand(s),
		}},
		{"Counters and stock", []*cobra.Command{counterCommand(s), stockCommand(s), orderCommand(s), sweepCommand(s)}},
		{"Operating", []*cobra.Command{serveCommand(s), initCommand(s), statusCommand(s), dlqCommand(s), insightsCommand(s)}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, cmd := range group.commands {
			cmd.GroupID = group.title
			root.AddCommand(cmd)
			showUsageOnWrongArguments(cmd)
		}
	}
	return root
}

// parent returns a command that only holds others. Cobra would let an unknown
// one pass with status 0.
func parent(use, short string, children ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		var names []string
		for _, child := range children {
			names = append(names, child.Name())
		}
		return fmt.Errorf("%s needs one of %v", use, names)
	}}
	cmd.AddCommand(children...)
	return cmd
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// A statusError is a failure that knows its exit status.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

func wrongCall(format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), exitWrongCall}
}

func definiteNo(format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), exitNo}
}

// exitStatus sorts an error. Before a command is running, it is cobra's.
func exitStatus(err error, running bool) int {
	if known, ok := errors.AsType[statusError](err); ok {
		return known.status
	}
	_, setting := errors.AsType[app.SettingError](err)
	switch {
	case !running, setting, errors.Is(err, ledger.ErrInvalid), errors.Is(err, telemetry.ErrInvalid):
		return exitWrongCall
	case ledger.Classify(err) == ledger.No:
		return exitNo
	}
	return exitFailed
}
