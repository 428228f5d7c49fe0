package reading

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

// readSites reads where each operation logged from. That shows which branch it took, with no need of the text.
// A flow with no log records says nothing, since they may only be late.
func (r *reader) readSites() {
	if r.failed || r.flow.Partial {
		return
	}
	sets := make([][]Mark, len(r.sums))
	for _, n := range r.graph.Nodes {
		step := r.spans[n.Index].step
		for i := 0; step >= 0 && i < len(n.Events); i++ {
			site := siteOf(&n.Events[i])
			if site == "" || len(sets[step]) > maxSetMarks {
				continue
			}
			mark := MarkOf(site)
			if slices.Contains(sets[step], mark) {
				continue
			}
			sets[step] = append(sets[step], mark)
			if len(r.flow.Sites) < maxSites {
				r.flow.Sites = append(r.flow.Sites, site)
			}
		}
	}
	if len(r.flow.Sites) == 0 {
		return
	}
	for i, set := range sets {
		if len(set) <= maxSetMarks {
			r.flow.Steps[i].SetLabel(Sites, setOf(set))
		}
	}
}

// siteOf names the statement that wrote a log record, such as "WARN shop.cart:117 (KeyError)", or returns "" for another event.
// Without a line, a few bits of a hash of its opening words stand for it.
func siteOf(e *span.Event) string {
	severity, logger := e.Attrs.Get(span.SeverityKey).Text(), e.Logger
	if severity == "" && logger == "" {
		return ""
	}
	site := cmp.Or(severity, "LOG") + " " + clip(logger)
	if line, known := e.Attrs.Get(convention.CodeLine.Keys()...).Number(); known {
		site += fmt.Sprintf(":%d", int64(line))
	} else if opening, known := e.Attrs.Get(span.OpeningKey).Number(); known {
		site += fmt.Sprintf("#%04x", uint16(opening))
	}
	if exception := e.Attrs.Get(convention.ErrorType.Keys()...).Text(); exception != "" {
		site += " (" + clip(exception) + ")"
	}
	return site
}

// IsWarning reports whether a log site writes warnings or worse.
func IsWarning(site string) bool {
	severity, _, _ := strings.Cut(site, " ")
	return severity == "WARN" || severity == "ERROR" || severity == "FATAL"
}
