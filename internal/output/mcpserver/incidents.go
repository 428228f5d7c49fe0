package mcpserver

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spanloom/spanloom/evidence"
)

const usualIncidents = 10

type incidentsRequest struct {
	Limit uint16 `json:"limit,omitempty" jsonschema:"The most incidents to list. The default is 10."`
}

type incidentLine struct {
	ID          string     `json:"id"`
	State       string     `json:"state"`
	Severity    string     `json:"severity,omitempty"`
	Environment string     `json:"environment,omitempty"`
	Follows     string     `json:"follows,omitempty"`
	StartedAt   time.Time  `json:"started_at"`
	UpdatedAt   time.Time  `json:"updated_at"`
	EndedAt     *time.Time `json:"ended_at,omitempty"`
	Summary     string     `json:"summary"`
}

func (t tools) listIncidents(ctx context.Context, _ *mcp.CallToolRequest, r incidentsRequest) (*mcp.CallToolResult, any, error) {
	incidents, status, err := t.source.Incidents(ctx)
	if err != nil {
		return nil, nil, explain(err)
	}
	return reply(func(items int) (answer, error) {
		list, lines := incidents.List(min(items, cmp.Or(int(r.Limit), usualIncidents))), []incidentLine{}
		for _, i := range list.Incidents {
			lines = append(lines, incidentLine{
				ID: i.ID, State: i.State, Severity: i.Severity, Environment: i.Environment, Follows: i.Follows,
				StartedAt: i.StartedAt, UpdatedAt: i.UpdatedAt, EndedAt: i.EndedAt, Summary: i.Summary,
			})
		}
		a := answer{Caveat: caveat(status), Data: map[string]any{"open": list.Open, "matched": list.Matched, "incidents": lines}}
		switch {
		case list.Open > 0:
		case a.Caveat != "":
			a.More = "No open incident is known, but see the caveat. list_services shows whether traffic is arriving."
		default:
			a.More = "No incident is open. list_services shows whether traffic is arriving, and search_flows finds single flows that failed or were slow."
		}
		return a, nil
	})
}

type incidentRequest struct {
	ID string `json:"id" jsonschema:"The incident's id, from list_incidents."`
}

func (t tools) getIncident(ctx context.Context, _ *mcp.CallToolRequest, r incidentRequest) (*mcp.CallToolResult, any, error) {
	incident, err := t.source.Incident(ctx, strings.ToLower(strings.TrimSpace(r.ID)))
	if err != nil {
		return nil, nil, explain(err)
	}
	calls := []string{}
	for _, call := range incident.Calls {
		calls = append(calls, fmt.Sprintf("%s → %s", call.From, call.To))
	}
	return reply(func(int) (answer, error) {
		return answer{
			More: "get_flow takes the id of an example. search_flows takes a suspect's fingerprint as cause.",
			Data: struct {
				*evidence.Incident
				Calls   []string `json:"calls"`
				History any      `json:"history,omitempty"` // hides the points of the plot
			}{Incident: incident, Calls: calls},
		}, nil
	})
}
