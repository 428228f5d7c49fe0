package finding

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/interpret"
	"github.com/spanloom/spanloom/internal/text/prose"
)

// findErrorOrigins names the failures that no other explains.
func findErrorOrigins(g *graph.Graph) []evidence.Finding {
	type failure struct {
		evidence.Cause
		recovered, handled bool
	}
	origins := graph.Filter(g.Nodes, func(n *graph.Node) bool { return n.Origin == n })
	if len(origins) == 0 {
		return nil
	}
	causes := map[*graph.Node]evidence.Cause{}
	for _, n := range origins {
		causes[n] = failureCause(evidence.FindingErrorOrigin, n, n)
	}
	// Earlier attempts at a call that failed in the end were not handled: they are counted with the last.
	type call struct {
		evidence.Cause
		caller *graph.Node
	}
	failedForGood := map[call]bool{}
	for _, n := range origins {
		if !n.Handled && !n.Recovered {
			failedForGood[call{causes[n], n.Caller}] = true
		}
	}
	groups := graph.GroupBy(origins, func(n *graph.Node) failure {
		cause := causes[n]
		return failure{cause, n.Recovered, n.Handled && (n.Recovered || !failedForGood[call{cause, n.Caller}])}
	})
	return perGroup(evidence.FindingErrorOrigin, groups, pathTime, func(nodes []*graph.Node) evidence.Finding {
		n := nodes[max(slices.IndexFunc(nodes, func(n *graph.Node) bool { return !n.Handled }), 0)]
		cause := graph.FailureCause(n)
		if cause == "" && n.Message.Type == span.Redacted {
			cause = "its message is redacted"
		}
		verb, how := "failed", "after "+prose.Duration(n.Duration())+prose.Aside(cause)
		if n.Status != span.StatusError && !interpret.FailedWithoutStatus(n.Span) {
			verb = "raised an exception"
		}
		if len(nodes) > 1 {
			how = fmt.Sprintf("%d times%s, taking %s in all", len(nodes), prose.Aside(cause), prose.Duration(graph.Total(nodes, (*graph.Node).Duration)))
		}
		return evidence.Finding{
			Recovered: n.Recovered, Handled: n.Handled, Cause: causes[n],
			Summary: strings.TrimSpace(named(n) + " " + verb + " " + how + ". " + consequence(n, len(nodes))),
		}
	})
}

// consequence says how far the failure of n spread.
func consequence(n *graph.Node, failures int) string {
	switch spread, top := n.Spread(); {
	case n.Recovered && failures > 1:
		return "Each time a retry succeeded."
	case n.Recovered:
		return "A retry succeeded."
	case spread > 0 && n.Handled:
		return "The error spread to " + prose.Count(spread, "span") + " above it, and stopped at " + top.String() + "."
	case spread > 0:
		return "The error spread to " + prose.Count(spread, "span") + " above it, up to " + top.String() + "."
	case n.Caller == nil && len(n.Calls) > 0:
		return "No failure below it explains that."
	case n.Caller == nil || n.Kind == span.Consumer:
		return ""
	case n.Caller.Failed() && n.Caught():
		return fmt.Sprintf("Its caller, %s, went on, and failed later.", n.Caller)
	case n.Caller.Failed() && n.Start >= n.Caller.End:
		return fmt.Sprintf("Its caller, %s, had failed before it began.", n.Caller)
	case n.Caller.Failed():
		return fmt.Sprintf("Its caller, %s, timed out.", n.Caller)
	case n.Caller.Cancelled():
		return fmt.Sprintf("Its caller, %s, was cancelled.", n.Caller)
	default:
		return fmt.Sprintf("Its caller, %s, reports no error.", n.Caller)
	}
}
