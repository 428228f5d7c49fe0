// Package compare says what really differs between two sets of traffic figures: two files, or two versions of a service.
//
// A measure differs if the change is both large enough to matter and too large for chance.
// The first test goes by confidence bounds. The second allows for how many measures were tried,
// so a larger system raises no more false alarms.
package compare

import (
	"cmp"
	"maps"
	"slices"

	"github.com/spanloom/spanloom/internal/route/traffic"
)

// falseAlarms is the chance that two samples of the same traffic differ in any measure, if requests are independent.
const falseAlarms = 0.001

// The values of [Row.Kind], in the order of the rows.
const (
	KindEntrypoint = "entrypoint"
	KindService    = "service"
	KindModel      = "model"
)

// Result is a whole comparison.
type Result struct {
	Rows []Row `json:"rows"`
	// Differences counts the measures that differ, and Regressions those of them that are worse.
	Differences int `json:"differences"`
	Regressions int `json:"regressions"`
}

// Row is an entrypoint, a service or a model.
type Row struct {
	Kind    string `json:"kind"`
	Service string `json:"service,omitempty"`
	Name    string `json:"name,omitempty"`
	// CountBefore and CountAfter are its requests, or a model's calls.
	CountBefore int64     `json:"count_before"`
	CountAfter  int64     `json:"count_after"`
	Measures    []Measure `json:"measures"`
}

// Measure is one figure on both sides. A side that has none is null.
type Measure struct {
	Name       string   `json:"name"`
	Unit       string   `json:"unit"`
	Before     *float64 `json:"before"`
	After      *float64 `json:"after"`
	Differs    bool     `json:"differs"`
	Regression bool     `json:"regression"`

	large  bool    // the change is large enough to matter
	chance float64 // that of a change so large between two samples of the same traffic
}

type rowKey struct{ kind, service, name string }

// A sample is one row of one side.
type sample struct {
	traffic.Figures
	calls, input, output moments // of each request, or each model call
	designEffect         float64 // of its durations; 0 where their order is not known
}

// A side is the rows of one file or version.
type side struct {
	rows    map[rowKey]*sample
	seconds float64 // how long its traffic lasted, or 0 to leave rates out
}

// Tables compares two tables that are not divided by time, version or environment. It leaves rates out.
func Tables(before, after *traffic.Table) Result { return compareSides(sideOf(before), sideOf(after)) }

func sideOf(table *traffic.Table) side {
	s := side{rows: map[rowKey]*sample{}}
	models := map[string]*traffic.Model{}
	for key, f := range table.All() {
		switch key.Kind {
		case traffic.Service:
			s.rows[rowKey{KindService, key.Service, ""}] = &sample{
				Figures: *f, calls: sumOnly(f, f.Calls), input: sumOnly(f, f.InputTokens), output: sumOnly(f, f.OutputTokens),
			}
		case traffic.Entrypoint:
			s.rows[rowKey{KindEntrypoint, key.Service, key.Name}] = &sample{Figures: *f}
		case traffic.ModelClient, traffic.ModelServer:
			name := traffic.ModelLabel(key)
			if models[name] == nil {
				models[name] = new(traffic.Model)
			}
			models[name].Add(key.Kind, f)
		}
	}
	for name, model := range models {
		total := model.Total()
		answered := total
		answered.Count -= total.Failed + total.Uncounted
		answered.Seen = min(answered.Seen, answered.Count)
		s.rows[rowKey{KindModel, "", name}] = &sample{
			Figures: total, input: sumOnly(&answered, total.InputTokens), output: sumOnly(&answered, total.OutputTokens),
		}
	}
	return s
}

func compareSides(before, after side) Result {
	all := maps.Clone(before.rows)
	maps.Copy(all, after.rows)
	order := []string{KindEntrypoint, KindService, KindModel}
	keys := slices.SortedFunc(maps.Keys(all), func(a, b rowKey) int {
		return cmp.Or(cmp.Compare(slices.Index(order, a.kind), slices.Index(order, b.kind)), cmp.Compare(a.service, b.service), cmp.Compare(a.name, b.name))
	})
	result := Result{Rows: []Row{}}
	for _, key := range keys {
		a, b := cmp.Or(before.rows[key], new(sample)), cmp.Or(after.rows[key], new(sample))
		if a.Count+b.Count == 0 { // a service that only makes calls
			continue
		}
		row := Row{Kind: key.kind, Service: key.service, Name: key.name, CountBefore: a.Count, CountAfter: b.Count}
		if before.seconds > 0 && after.seconds > 0 {
			row.Measures = append(row.Measures, rate(a, b, before.seconds, after.seconds))
		}
		row.Measures = append(row.Measures, measures(key.kind, a, b)...)
		result.Rows = append(result.Rows, row)
	}
	result.mark()
	return result
}

// mark decides which measures differ, with Bonferroni's correction for their number.
func (r *Result) mark() {
	tried := 0
	for _, row := range r.Rows {
		tried += len(row.Measures)
	}
	for _, row := range r.Rows {
		for i := range row.Measures {
			m := &row.Measures[i]
			m.Differs = m.large && m.chance <= falseAlarms/float64(tried)
			if !m.Differs {
				continue
			}
			m.Regression = m.Name != MeasureRate && *m.After > *m.Before
			r.Differences++
			if m.Regression {
				r.Regressions++
			}
		}
	}
}
