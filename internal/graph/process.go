package graph

import (
	"cmp"
	"strings"
	"unique"

	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
	"github.com/spanloom/spanloom/internal/text/jsonwriter"
)

// Process is what a source says of the process that recorded a span. It is worked out once, and many flows share it.
type Process struct {
	Service, Host, Pod, Namespace, Version, Environment string

	Attrs   span.Attrs
	JSON    string                // of its [evidence.Resource]
	content unique.Handle[string] // of JSON, which is quick to compare
	clock   string                // that timed its spans, as nearly as can be told
}

func processOf(source *span.Source) *Process {
	if p, known := source.Process.Load().(*Process); known {
		return p
	}
	attrs := source.Resource
	p := &Process{
		Service: source.Service, Host: text(attrs, convention.Host, convention.Node, convention.HostID),
		Pod: text(attrs, convention.Pod), Namespace: text(attrs, convention.Namespace),
		Version: text(attrs, convention.Version), Environment: attrs.Text(convention.Environment.Keys()...), Attrs: attrs,
	}
	p.clock = cmp.Or(p.Host, text(attrs, convention.Pod, convention.Instance), source.Service)
	p.content = unique.Make(p.marshal())
	p.JSON = p.content.Value()
	source.Process.Store(p)
	return p
}

func (p *Process) marshal() string {
	var out strings.Builder
	w := jsonwriter.New(&out)
	w.Raw(`{"service":`)
	w.String(p.Service)
	w.StringIfSet(`,"host":`, p.Host)
	w.StringIfSet(`,"pod":`, p.Pod)
	w.StringIfSet(`,"namespace":`, p.Namespace)
	w.Raw(`,"attributes":`)
	WriteAttributes(w, p.Attrs)
	w.Raw("}")
	_ = w.Close() // neither the builder nor an attribute can fail
	return out.String()
}

// listResources numbers the processes, those of the context last. Sources that differ
// only in their scope, or in the order of their attributes, are one process.
func listResources(g *Graph) {
	var contents numbering[unique.Handle[string]]
	number := func(n *Node) {
		n.Resource = contents.number(n.Process.content)
		if n.Resource == len(g.Processes) {
			g.Processes = append(g.Processes, n.Process)
		}
	}
	for _, n := range g.Nodes {
		number(n)
	}
	for _, n := range g.Listed {
		if n.IsContext {
			number(n)
		}
	}
}
