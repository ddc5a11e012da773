package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A report is three Markdown tables.
type report struct{ against, tenfold, alone []string }

// A unit says how to print a figure that is in seconds, bytes or a plain count.
type unit struct {
	name  string
	scale float64
}

var (
	micros    = unit{" µs", 1e6}
	millis    = unit{" ms", 1e3}
	megabytes = unit{" MB", 1.0 / (1 << 20)}
	plain     = unit{"", 1}
	times     = unit{"x", 1}
)

// format gives three digits, or all those before the point.
func (u unit) format(v float64) string {
	if v *= u.scale; v >= 100 || v == math.Trunc(v) {
		return strconv.FormatFloat(v, 'f', 0, 64) + u.name
	}
	return strconv.FormatFloat(v, 'g', 3, 64) + u.name
}

func row(cells ...string) string { return "| " + strings.Join(cells, " | ") + " |\n" }

func verdict(target string, met bool) string {
	if met {
		return target + ": met"
	}
	return target + ": **missed**"
}

// less adds a row where hotshard should take factor times less. Zero is no target.
func (r *report) less(path string, u unit, ours, baseline, factor float64) {
	target := ""
	if factor > 0 {
		target = verdict(times.format(factor)+" less", baseline/ours >= factor)
	}
	r.compare(path, u, ours, baseline, target)
}

// within adds a row where hotshard may take factor times as much.
func (r *report) within(path string, u unit, ours, baseline, factor float64) {
	r.compare(path, u, ours, baseline, verdict("within "+times.format(factor), ours/baseline <= factor))
}

// oneRound adds a row where hotshard should take one round of requests.
func (r *report) oneRound(path string, ours, baseline float64) {
	r.compare(path, plain, ours, baseline, verdict("one", ours == 1))
}

func (r *report) compare(path string, u unit, ours, baseline float64, target string) {
	ratio := times.format(baseline/ours) + " less"
	if ours == baseline {
		ratio = "the same"
	} else if ours > baseline {
		ratio = times.format(ours/baseline) + " as much"
	}
	r.against = append(r.against, row(path, u.format(ours), u.format(baseline), ratio, target))
}

// grows adds a row where ten times the work may take factor times as much.
func (r *report) grows(path string, u unit, usual, tenfold, factor float64) {
	r.tenfold = append(r.tenfold, row(path, u.format(usual), u.format(tenfold), times.format(tenfold/usual),
		verdict("at most "+times.format(factor), tenfold/usual <= factor)))
}

// took adds a row with no baseline. A memory limit of zero is no target.
func (r *report) took(path string, u usage, limitMB float64) {
	target := ""
	if limitMB > 0 {
		target = verdict(fmt.Sprintf("at most %v MB", limitMB), u.peak*megabytes.scale <= limitMB)
	}
	r.alone = append(r.alone, row(path, millis.format(u.elapsed), millis.format(u.processor), megabytes.format(u.peak), target))
}

func (r *report) String() string {
	var tables []string
	add := func(rows []string, head ...string) {
		if len(rows) > 0 {
			rule := slices.Concat([]string{"---"}, slices.Repeat([]string{"---:"}, len(head)-2), []string{"---"})
			tables = append(tables, row(head...)+row(rule...)+strings.Join(rows, ""))
		}
	}
	add(r.against, "Against a baseline", "hotshard", "Baseline", "Ratio", "Target")
	add(r.tenfold, "Ten times the size", "Usual", "Tenfold", "Ratio", "Target")
	add(r.alone, "Time and memory", "Elapsed", "Processor", "Peak memory", "Target")
	return strings.Join(tables, "\n")
}
