package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// usage is what a child process took for one job, in seconds and bytes, and what
// the sandbox billed for it.
type usage struct{ elapsed, processor, peak, readUnits, writeUnits float64 }

// medians runs the jobs in turns, so that a busy spell of the machine meets them
// all. It returns each job's median usage, with the greatest peak.
func medians(runs int, jobs ...func(run int) usage) []usage {
	samples := make([][]usage, len(jobs))
	for run := range runs {
		for i, job := range jobs {
			samples[i] = append(samples[i], job(run))
		}
	}
	results := make([]usage, len(jobs))
	for i := range jobs {
		sorted := func(figure func(usage) float64) (all []float64) {
			for _, u := range samples[i] {
				all = append(all, figure(u))
			}
			slices.Sort(all)
			return all
		}
		results[i] = usage{
			elapsed:    sorted(func(u usage) float64 { return u.elapsed })[runs/2],
			processor:  sorted(func(u usage) float64 { return u.processor })[runs/2],
			peak:       sorted(func(u usage) float64 { return u.peak })[runs-1],
			readUnits:  sorted(func(u usage) float64 { return u.readUnits })[runs/2],
			writeUnits: sorted(func(u usage) float64 { return u.writeUnits })[runs/2],
		}
	}
	return results
}

// processorTime returns the seconds that a live process's threads have run.
func processorTime(pid int) (seconds float64) {
	for _, name := range must(filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))) {
		var nanos float64
		must(fmt.Sscan(string(must(os.ReadFile(name))), &nanos))
		seconds += nanos / 1e9
	}
	return seconds
}

// peakMemory returns the most bytes that a process has had resident, or 0 once
// it has ended. The figure from wait(2) would include its parent's.
func peakMemory(pid int) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, after, _ := strings.Cut(string(status), "VmHWM:")
	var kilobytes float64
	_, _ = fmt.Sscan(after, &kilobytes)
	return kilobytes * 1024
}
