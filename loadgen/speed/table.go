package main

import (
	"math"
	"strconv"
	"strings"
)

// A table is a row of headings, and then rows of a name and its figures.
type table [][]string

func newTable(headings ...string) table { return table{headings} }

func (t *table) add(cells ...string) { *t = append(*t, cells) }

func (t table) markdown() string {
	line := func(cells []string) string { return "| " + strings.Join(cells, " | ") + " |\n" }
	headings, rows := t[0], t[1:]
	var text strings.Builder
	text.WriteString(line(headings))
	text.WriteString("|---|" + strings.Repeat("--:|", len(headings)-1) + "\n")
	for _, row := range rows {
		text.WriteString(line(row))
	}
	return text.String()
}

// newUsageTable returns a table for jobs that have no baseline.
func newUsageTable(heading string) table {
	return newTable(heading, "Elapsed", "Processor", "Peak memory")
}

func (t *table) addUsage(name string, u usage) {
	t.add(name, millis(u.elapsed), millis(u.processor), megabytes(u.peakBytes))
}

// newComparison returns a table with a row for each figure of hotshard and a baseline.
func newComparison(heading, baseline string) table {
	return newTable(heading, "hotshard", baseline, "Ratio")
}

func (t *table) addComparison(name string, format func(float64) string, ours, baseline float64) {
	t.add(name, format(ours), format(baseline), ratio(baseline, ours))
}

// number gives three digits, or all those before the point.
func number(v float64) string {
	if v >= 100 || v == math.Trunc(v) {
		return strconv.FormatFloat(v, 'f', 0, 64)
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

func micros(seconds float64) string  { return number(seconds*1e6) + " µs" }
func millis(seconds float64) string  { return number(seconds*1e3) + " ms" }
func megabytes(bytes float64) string { return number(bytes/(1<<20)) + " MB" }
func ratio(a, b float64) string      { return number(a/b) + "x" }
