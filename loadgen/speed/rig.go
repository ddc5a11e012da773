package main

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/hotshard/hotshard/event"
	"github.com/hotshard/hotshard/sandbox/dynamo"
	"github.com/hotshard/hotshard/sandbox/lambdaruntime"
	"github.com/hotshard/hotshard/sandbox/model"
	"github.com/hotshard/hotshard/sandbox/stack"
	"github.com/hotshard/hotshard/telemetry"
	"github.com/hotshard/hotshard/writer"
)

// latency is how long the sandbox takes over each request.
const latency = 5 * time.Millisecond

// A rig is the built programs and a sandbox on loopback with no capacity limits.
// Baselines share the telemetry table, under keys of their own.
type rig struct {
	dir       string
	sandbox   *model.Sandbox
	stack     *model.Deployment
	server    *httptest.Server
	table     string
	instances []*lambdaruntime.Instance
}

func newRig(dir string) *rig {
	sb := model.New(model.Config{DynamoDB: dynamo.Config{Unlimited: true, Latency: latency, TransactionTime: 2 * latency}})
	d := must(sb.Deploy(context.Background(), stack.Config{}))
	return &rig{dir: dir, sandbox: sb, stack: d, server: httptest.NewServer(sb), table: d.Tables[stack.TelemetryTable].Name}
}

func (r *rig) close() {
	for _, in := range r.instances {
		in.Close()
	}
	r.server.Close()
	r.sandbox.Close()
}

// store returns a store in this process, which is not paced.
func (r *rig) store() *telemetry.Store {
	w := must(writer.New(r.sandbox.AWSConfig(), writer.Config{StartRate: 1e9}))
	return must(telemetry.New(w, r.table, telemetry.Config{MaxShards: 1}))
}

// seed stores each group of lines as one invocation would.
func (r *rig) seed(groups [][]string) {
	store, parser := r.store(), must(event.NewParser(event.Config{}))
	inParallel(groups, func(lines []string) error {
		events := make([]event.Event, len(lines))
		for i, line := range lines {
			events[i] = must(parser.ParseObject(line))
		}
		_, err := store.Write(context.Background(), events)
		return err
	})
}

// measure adds the elapsed time and the billed units to what job reports.
func (r *rig) measure(job func() usage) usage {
	before, start := r.sandbox.DynamoDB.Usage(r.table), time.Now()
	u := job()
	u.elapsed = time.Since(start).Seconds()
	after := r.sandbox.DynamoDB.Usage(r.table)
	u.readUnits, u.writeUnits = after.ReadUnits-before.ReadUnits, after.WriteUnits-before.WriteUnits
	return u
}

// A function is a running Lambda program.
type function struct {
	*lambdaruntime.Instance
	rig *rig
}

// hotshard starts one of the template's functions.
func (r *rig) hotshard(id string) function { return r.start("lambda", r.stack.Functions[id]) }

// baseline starts a program with the ingest function's memory and timeout.
func (r *rig) baseline(program string, variables map[string]string) function {
	f := r.stack.Functions[stack.IngestFunction]
	f.Environment = map[string]string{"TABLE": r.table}
	maps.Copy(f.Environment, variables)
	return r.start(program, f)
}

func (r *rig) start(program string, f stack.Function) function {
	in := must(lambdaruntime.Start(filepath.Join(r.dir, program), f, r.server.URL))
	r.instances = append(r.instances, in)
	return function{in, r}
}

func (f function) measure(job func()) usage {
	before := processorTime(f.PID())
	u := f.rig.measure(func() usage { job(); return usage{} })
	u.processor, u.peak = processorTime(f.PID())-before, peakMemory(f.PID())
	return u
}

// consume gives the function a batch, none of which may fail or be set aside.
func (f function) consume(payload []byte) usage {
	u := f.measure(func() {
		if reply := must(f.Invoke(context.Background(), payload)); string(reply) != `{"batchItemFailures":[]}` {
			check(fmt.Errorf("a batch failed: %.200s\n%s", reply, f.Close()))
		}
	})
	for _, dlq := range []string{stack.TelemetryDlq, stack.LedgerDlq} {
		expect("dead letters", len(f.rig.stack.Queue(dlq).Peek()), 0)
	}
	return u
}

func (f function) request(method, target, body string) usage {
	return f.measure(func() {
		status, reply, err := f.Request(context.Background(), method, target, body)
		if check(err); status >= 300 {
			check(fmt.Errorf("%s %s: %d %s", method, target, status, reply))
		}
	})
}

// command runs a program, which must print so many lines.
func (r *rig) command(lines int, program string, args ...string) usage {
	var (
		printed lineCounter
		stderr  bytes.Buffer
	)
	cmd := exec.Command(filepath.Join(r.dir, program), args...)
	cmd.Env = append(lambdaruntime.Environment(r.server.URL), "HOTSHARD_TELEMETRY_TABLE="+r.table)
	cmd.Stdout, cmd.Stderr = &printed, &stderr
	u := r.measure(func() (u usage) {
		check(cmd.Start())
		ended := make(chan error)
		go func() { ended <- cmd.Wait() }()
		for {
			select {
			case <-time.After(2 * time.Millisecond):
				u.peak = max(u.peak, peakMemory(cmd.Process.Pid))
			case err := <-ended:
				if err != nil {
					check(fmt.Errorf("%v: %w: %s", cmd, err, &stderr))
				}
				u.processor = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
				return u
			}
		}
	})
	expect(fmt.Sprint("lines from ", cmd), int(printed), lines)
	return u
}

type lineCounter int

func (n *lineCounter) Write(p []byte) (int, error) {
	*n += lineCounter(bytes.Count(p, []byte("\n")))
	return len(p), nil
}
