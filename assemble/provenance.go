package assemble

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span/convention"
	"github.com/spanloom/spanloom/internal/span/interpret"
)

// fillProvenance says where the flow ran.
func fillProvenance(g *graph.Graph) {
	p := &g.Packet.Provenance
	p.Timestamp = time.Unix(0, g.First).UTC()
	if entry := g.Entry(); entry != nil {
		p.Entrypoint, p.Service = entry.Name, entry.Service()
	}
	for _, t := range g.Order {
		p.TraceIDs = append(p.TraceIDs, t.Name)
	}
	for _, process := range g.Processes {
		p.Resources = append(p.Resources, evidence.Resource{Service: process.Service, Host: process.Host, Pod: process.Pod, Namespace: process.Namespace})
		p.Services = append(p.Services, process.Service)
	}
	slices.Sort(p.Services)
	p.Services = slices.Compact(p.Services)
	p.Versions = appendVersions(p.Versions, g)
}

func appendVersions(list []evidence.Version, g *graph.Graph) []evidence.Version {
	add := func(kind, name, version string) {
		if version != "" {
			list = append(list, evidence.Version{Kind: kind, Name: name, Version: version})
		}
	}
	listed := 0 // resources, which are numbered in the order of the nodes
	for _, n := range g.Nodes {
		if n.Resource == listed {
			listed++
			add(evidence.VersionService, n.Service(), n.Process.Version)
		}
		model, index := modelVersion(n), n.Signals.Text(convention.IndexVersion)
		if model != "" {
			add(evidence.VersionModel, cmp.Or(n.Signals.Text(convention.RequestedModel), n.Model(), n.Service()), model)
		}
		if index != "" {
			add(evidence.VersionIndex, cmp.Or(n.Signals.Text(convention.IndexName), n.Service()), index)
		}
	}
	slices.SortFunc(list, func(a, b evidence.Version) int {
		return cmp.Or(strings.Compare(a.Kind, b.Kind), strings.Compare(a.Name, b.Name), strings.Compare(a.Version, b.Version))
	})
	return slices.Compact(list)
}

// modelVersion returns the version of the model that answered n, or "".
// A call that did not finish lacks the answer's fingerprint, and its bare name is no other version.
func modelVersion(n *graph.Node) string {
	if n.Outcome != interpret.Succeeded {
		return n.Signals.Text(convention.ModelRevision)
	}
	return cmp.Or(n.Revision(), n.Model())
}
