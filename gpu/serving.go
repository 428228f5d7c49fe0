package gpu

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

// site is what a span and those below it show about where a model ran.
type site struct {
	devices string // that the span names
	model   bool   // the span is about a model
	matters bool   // it is, or one above it in its process
	wraps   bool   // one below it is about a model
	nearby  bool   // a call went to this machine
	away    bool   // a call went to another, or was answered by a traced server
	hosting bool   // a model above it, below it or in it ran elsewhere
	serves  bool   // its model ran on its machine
}

// sitesOf returns the site of each span, by its index.
func sitesOf(g *graph.Graph) []site {
	sites := make([]site, len(g.Listed))
	for _, n := range g.Listed {
		at := &sites[n.Index]
		at.readSigns(n)
		if parent := n.ListedParent(); parent != nil && parent.Resource == n.Resource {
			at.matters = at.matters || sites[parent.Index].matters
		}
	}
	for _, n := range slices.Backward(g.Listed) { // children before their parents
		at, parent := &sites[n.Index], n.ListedParent()
		if at.matters {
			at.read(n)
		}
		if parent == nil {
			continue
		}
		up := &sites[parent.Index]
		if n.Resource != parent.Resource || n.Kind == span.Server && parent.Kind == span.Client {
			up.away = up.away || n.Kind == span.Server
		} else {
			up.inherit(at)
		}
	}
	for _, n := range g.Listed {
		parent := n.ListedParent()
		if parent == nil || n.Kind != span.Client {
			continue
		}
		if up := &sites[parent.Index]; up.model && !up.wraps && up.hosting {
			sites[n.Index].hosting = true // the request that the model call made
		}
	}
	return sites
}

// inherit adds what a child in the same process shows.
func (at *site) inherit(child *site) {
	at.wraps = at.wraps || child.wraps || child.model
	at.nearby = at.nearby || child.nearby
	at.away = at.away || child.away
	at.hosting = at.hosting || child.hosting
}

func (at *site) readSigns(n *graph.Node) {
	if !convention.MayShowGPU(n.Keys) {
		return
	}
	for _, known := range convention.KnownAttrs(n.Span) {
		switch convention.GPUSignOfKey(known.Name) {
		case convention.RunsModel:
			at.model, at.matters = true, true
		case convention.NamesDevice:
			at.devices = namedDevices(n.Attrs)
		}
	}
}

// read adds what s itself says, once all below it has been added.
func (at *site) read(s *graph.Node) {
	has := func(m convention.Meaning) bool {
		return convention.MayHave(s.Span, m) && s.Attrs.Get(m.Keys()...).Type != span.Empty
	}
	text := func(m convention.Meaning) string {
		if !convention.MayHave(s.Span, m) {
			return ""
		}
		return strings.Trim(s.Attrs.Text(m.Keys()...), `"`)
	}
	request := s.Kind == span.Client && !has(convention.DBSystem) && !has(convention.MessagingSystem)
	if address := text(convention.PeerAddress); address != "" && s.Kind != span.Server && (request || at.model) {
		local := isLocal(address, s.Process.Attrs.Text(convention.Host.Keys()...))
		at.nearby, at.away = at.nearby || local, at.away || !local
	}
	if !at.model {
		return
	}
	provider := text(convention.Provider)
	switch {
	case has(convention.ServerTime) || has(convention.QueueTime): // only the server knows these, whatever name it serves under
		at.serves = s.Kind != span.Client
	case at.wraps: // an agent or a framework; the spans below say more
	case at.away || convention.IsHostedModel(text(convention.RequestedModel)) || convention.IsHostedModel(text(convention.Model)):
		at.hosting = true
	case at.nearby || convention.IsLocalProvider(provider):
		at.serves = true
	default:
		at.hosting = convention.IsHostedProvider(provider) || s.Kind == span.Client
		at.serves = !at.hosting
	}
}

// isLocal reports whether an address is that of the caller's own machine.
func isLocal(address, ownHost string) bool {
	host := hostIn(address)
	if strings.EqualFold(host, "localhost") || strings.EqualFold(host, "host.docker.internal") || ownHost != "" && strings.EqualFold(host, ownHost) {
		return true
	}
	if host == "" || !unicode.IsDigit(rune(host[0])) && !strings.Contains(host, ":") {
		return false // a name, as most are
	}
	addr, err := netip.ParseAddr(host)
	return err == nil && (addr.IsLoopback() || addr.IsUnspecified())
}

// hostIn returns the host of an address, or "". Some libraries put a port, or a whole URL, where the host belongs.
func hostIn(address string) string {
	if !strings.ContainsAny(address, ":/@?#") {
		return address
	}
	if _, err := netip.ParseAddr(address); err == nil {
		return address
	}
	if !strings.Contains(address, "://") {
		address = "//" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Hostname()
}
