package gpu

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
	"github.com/spanloom/spanloom/internal/text/glob"
)

// placement is what a span says about where it ran. Spans of one process share it.
type placement struct {
	devices                string // UUIDs, separated by commas
	pod, namespace, podUID string
	node, host             string
	serves                 bool // the span runs a model, so its pod or host will do
	assumed                bool // it names no place, and the host is that of [Config.Host]
}

// job is a span that may have run on a GPU.
type job struct {
	span *graph.Node
	placement
	// start and end count from the flow's start, and are as recorded: a host's samples share its clock, skew and all.
	start, end int64
}

// Jobs are the spans of a flow that name a device or serve a model.
type Jobs struct {
	graph *graph.Graph
	list  []job
}

// Any reports whether there is a job.
func (all Jobs) Any() bool { return len(all.list) > 0 }

// JobsOf finds the jobs of a flow. The host and the services are those of [Config].
func JobsOf(g *graph.Graph, host string, services glob.Set) Jobs {
	jobs, sites := Jobs{graph: g}, sitesOf(g)
	held := make([]string, len(g.Processes)) // the devices of each
	for i, process := range g.Processes {
		held[i] = namedDevices(process.Attrs)
	}
	for _, n := range g.Listed {
		site := &sites[n.Index]
		at := placement{devices: site.devices, serves: site.serves}
		if !site.hosting { // a process may have a GPU, and call a hosted model as well
			at.devices = cmp.Or(at.devices, held[n.Resource])
			at.serves = at.serves || n.Kind != span.Client && services.MatchString(n.Service())
		}
		if at.devices == "" && !at.serves {
			continue
		}
		resource := n.Process.Attrs
		at.pod = resource.Text(convention.Pod.Keys()...)
		at.namespace = resource.Text(convention.Namespace.Keys()...)
		at.podUID = resource.Text(convention.PodUID.Keys()...)
		at.node = resource.Text(convention.Node.Keys()...)
		at.host = resource.Text(convention.Host.Keys()...)
		if host != "" && at.serves && at.pod+at.podUID+at.node+at.host == "" {
			at.host, at.assumed = host, true
		}
		start := n.Start - n.Offset - g.First
		jobs.list = append(jobs.list, job{span: n, placement: at, start: start, end: start + n.Duration()})
	}
	return jobs
}

// namedDevices returns the devices that a span or a resource names.
func namedDevices(attrs span.Attrs) string {
	isSeparator := func(r rune) bool { return r == ',' || r == ' ' }
	for _, key := range convention.Device.Keys() {
		value := attrs.Get(key)
		if value.Type == span.Empty {
			continue
		}
		ids := strings.FieldsFunc(value.Text(), isSeparator)
		for _, item := range value.Items() {
			ids = append(ids, strings.FieldsFunc(item.Value.Text(), isSeparator)...)
		}
		if len(ids) > 0 {
			return strings.Join(ids[:min(len(ids), maxDevices)], ",")
		}
	}
	return ""
}

// hosts returns the names that the span's machine may have in samples.
func (at placement) hosts() []string {
	return slices.DeleteFunc([]string{at.node, at.host}, func(name string) bool { return name == "" })
}

// String describes the placement for a reader who must find out why nothing matched.
func (at placement) String() string {
	if at.devices != "" {
		return "device " + at.devices
	}
	var names []string
	if pod := (&Sample{Pod: at.pod, Namespace: at.namespace, PodUID: at.podUID}).pod(); pod != "" {
		names = append(names, "pod "+pod)
	}
	for _, host := range slices.Compact(at.hosts()) {
		names = append(names, "host "+host)
	}
	return strings.Join(names, " or ")
}
