package mcpserver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spanloom/spanloom/internal/output/compare"
	"github.com/spanloom/spanloom/internal/output/trafficreport"
)

// briefEntrypoints is how many of a service's are listed beside other services.
const briefEntrypoints = 3

const trafficCaveat = "Medians and percentiles are within about 3%. Where estimated is set, counts are estimates too."

var errNoTraffic = errors.New("files hold only kept flows; start spanloom mcp with --brokers for all traffic, or use spanloom compare on files of spans")

type trafficRequest struct {
	trafficreport.Query
	Offset uint16 `json:"offset,omitempty" jsonschema:"How many to skip, for the next page."`
}

// pageOf returns the items of one page, and how to get the next.
func pageOf[T any](all []T, offset uint16, items int) (page []T, more string) {
	from := min(int(offset), len(all))
	to := min(from+items, len(all))
	if to < len(all) {
		more = fmt.Sprintf("%d more follow. For them, set offset to %d. ", len(all)-to, to)
	}
	return all[from:to], more
}

func (t tools) listServices(ctx context.Context, _ *mcp.CallToolRequest, r trafficRequest) (*mcp.CallToolResult, any, error) {
	if t.traffic == nil {
		return nil, nil, errNoTraffic
	}
	report, err := t.traffic.Services(ctx, r.Query, true, time.Now())
	if err != nil {
		return nil, nil, explain(err)
	}
	for _, service := range report.Services {
		service.Series = nil
		if r.Service == "" {
			service.Entrypoints = service.Entrypoints[:min(len(service.Entrypoints), briefEntrypoints)]
		}
	}
	data := map[string]any{"from": report.From, "to": report.To, "normal": report.Normal}
	hint := fmt.Sprintf("Each has its %d busiest entrypoints. Set service for all of them, and for how its last two versions differ.", briefEntrypoints)
	if r.Service != "" {
		hint = ""
		data["last_two_versions"], err = t.versionDifferences(ctx, r.Query)
		if err != nil {
			return nil, nil, explain(err)
		}
	}
	if len(report.Services) == 0 {
		hint = noTrafficHint(r.Query)
	}
	return reply(func(items int) (answer, error) {
		page, more := pageOf(report.Services, r.Offset, items)
		data["services"] = page
		return answer{Caveat: trafficCaveat + countedFrom(report.Period), More: more + hint, Data: data}, nil
	})
}

// versionDifferences keeps only the measures that differ. It returns nil unless there were two versions.
func (t tools) versionDifferences(ctx context.Context, q trafficreport.Query) (*trafficreport.VersionComparison, error) {
	q.Since = ""
	versions, err := t.traffic.CompareVersions(ctx, q, time.Now())
	if err != nil || versions.Before == nil {
		return nil, err
	}
	for i := range versions.Rows {
		row := &versions.Rows[i]
		row.Measures = slices.DeleteFunc(row.Measures, func(m compare.Measure) bool { return !m.Differs })
	}
	versions.Rows = slices.DeleteFunc(versions.Rows, func(row compare.Row) bool { return len(row.Measures) == 0 })
	return &versions, nil
}

func (t tools) listModels(ctx context.Context, _ *mcp.CallToolRequest, r trafficRequest) (*mcp.CallToolResult, any, error) {
	if t.traffic == nil {
		return nil, nil, errNoTraffic
	}
	report, err := t.traffic.Models(ctx, r.Query, time.Now())
	if err != nil {
		return nil, nil, explain(err)
	}
	for _, model := range report.Models {
		model.Series = nil
	}
	return reply(func(items int) (answer, error) {
		page, more := pageOf(report.Models, r.Offset, items)
		if len(report.Models) == 0 {
			more = noTrafficHint(r.Query)
		}
		data := map[string]any{"from": report.From, "to": report.To, "models": page}
		return answer{Caveat: trafficCaveat + countedFrom(report.Period), More: more, Data: data}, nil
	})
}

// noTrafficHint keeps a mistyped name from passing for an outage.
func noTrafficHint(q trafficreport.Query) string {
	if q.Service != "" || q.Environment != "" {
		return "Nothing was counted under that name in this period. Names must match exactly: leave out service and environment to list them."
	}
	return "Nothing was counted in this period. Set since for a longer one."
}

func countedFrom(p trafficreport.Period) string {
	if p.CountedFrom.IsZero() {
		return ""
	}
	return " There are no figures from before " + p.CountedFrom.Format(time.RFC3339) + "."
}
