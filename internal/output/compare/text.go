package compare

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spanloom/spanloom/internal/output/packetline"
	"github.com/spanloom/spanloom/internal/text/prose"
)

const maxName = 60

type column struct{ measure, title string }

var columns = []column{
	{MeasureRate, "rate"},
	{MeasureFailures, "failures"},
	{MeasureMedian, "median"},
	{MeasureP95, "p95"},
	{MeasureCalls, "calls"},
	{MeasureInputTokens, "tokens in"},
	{MeasureOutputTokens, "tokens out"},
	{MeasureFirstToken, "first token"},
	{MeasureTimePerToken, "time a token"},
	{MeasureTruncated, "cut answers"},
}

// WriteText writes a table for each kind of row, and then what differs. Errors are left to w.
func (r Result) WriteText(w io.Writer) {
	for _, kind := range []string{KindEntrypoint, KindService, KindModel} {
		rows := slices.DeleteFunc(slices.Clone(r.Rows), func(row Row) bool { return row.Kind != kind })
		if len(rows) > 0 {
			writeTable(w, kind, rows)
		}
	}
	if r.Differences == 0 {
		fmt.Fprintln(w, "Nothing differs clearly. A small change takes many requests to show.")
		return
	}
	fmt.Fprintf(w, "%s (!) and %s (*):\n", prose.Count(r.Regressions, "regression"), prose.Count(r.Differences-r.Regressions, "other difference"))
	for _, row := range r.Rows {
		for _, c := range columns {
			if m := row.measure(c.measure); m.Differs {
				fmt.Fprintf(w, "  %s %s %s, %s: %s\n", m.mark(), row.Kind, row.title(), c.title, m.change())
			}
		}
	}
}

func writeTable(w io.Writer, kind string, rows []Row) {
	shown := slices.DeleteFunc(slices.Clone(columns), func(c column) bool {
		return !slices.ContainsFunc(rows, func(row Row) bool { return row.measure(c.measure).Name != "" })
	})
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	cells := []string{kind, "count"}
	for _, c := range shown {
		cells = append(cells, c.title)
	}
	fmt.Fprintln(table, strings.ToUpper(strings.Join(cells, "\t")))
	for _, row := range rows {
		cells = []string{row.title(), fmt.Sprint(row.CountBefore, " → ", row.CountAfter)}
		for _, c := range shown {
			m := row.measure(c.measure)
			cells = append(cells, strings.TrimSpace(m.change()+" "+m.mark()))
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // w keeps the error
	fmt.Fprintln(w)
}

func (r Row) title() string {
	return strings.TrimSpace(packetline.Plain(r.Service, maxName) + " " + packetline.Plain(r.Name, maxName))
}

// measure returns the zero Measure if the row has none of that name.
func (r Row) measure(name string) Measure {
	for _, m := range r.Measures {
		if m.Name == name {
			return m
		}
	}
	return Measure{}
}

func (m Measure) mark() string {
	switch {
	case m.Regression:
		return "!"
	case m.Differs:
		return "*"
	}
	return ""
}

// change writes one value where the two read the same.
func (m Measure) change() string {
	before, after := format(m.Unit, m.Before), format(m.Unit, m.After)
	if before == after {
		return before
	}
	return before + " → " + after
}

func format(unit string, value *float64) string {
	if value == nil {
		return "-"
	}
	switch unit {
	case unitMilliseconds:
		return prose.Duration(int64(*value * 1e6))
	case unitShare:
		return digits(*value*100) + "%"
	case unitRate:
		return digits(*value) + "/s"
	}
	return digits(*value)
}

// digits writes a whole number from 10 on, and two significant digits below.
func digits(value float64) string {
	if value >= 10 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'g', 2, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
