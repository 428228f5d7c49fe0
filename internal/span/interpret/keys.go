package interpret

import (
	"slices"
	"strconv"
	"strings"

	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
	"github.com/spanloom/spanloom/internal/text/prose"
)

var (
	asgiEventKeys      = keysOf(convention.ASGIEvent)
	contentTypeKeys    = keysOf(convention.ContentType)
	dbOperationKeys    = keysOf(convention.DBOperation)
	errorTagKeys       = keysOf(convention.ErrorTag)
	httpMethodKeys     = keysOf(convention.HTTPMethod)
	routeKeys          = keysOf(convention.Route)
	rpcMethodKeys      = keysOf(convention.RPCMethod)
	saysWaitKeys       = keysOf(convention.SaysWait)
	schemeKeys         = keysOf(convention.Scheme)
	dbNameKeys         = keysOf(convention.DBName)
	dbStatusKeys       = keysOf(convention.DBStatus)
	dbSystemKeys       = keysOf(convention.DBSystem)
	destinationKeys    = keysOf(convention.Destination)
	errorTypeKeys      = keysOf(convention.ErrorType)
	finishReasonKeys   = keysOf(convention.FinishReason)
	grpcStatusKeys     = keysOf(convention.GRPCStatus)
	httpStatusKeys     = keysOf(convention.HTTPStatus)
	mcpMethodKeys      = keysOf(convention.MCPMethod)
	modelKeys          = keysOf(convention.Model)
	peerAddressKeys    = keysOf(convention.PeerAddress)
	peerPortKeys       = keysOf(convention.PeerPort)
	peerServiceKeys    = keysOf(convention.PeerService)
	providerCodeKeys   = keysOf(convention.ProviderCode)
	proxyFlagsKeys     = keysOf(convention.ProxyFlags)
	requestedModelKeys = keysOf(convention.RequestedModel)
	rpcStatusKeys      = keysOf(convention.RPCStatus)
	rpcSystemKeys      = keysOf(convention.RPCSystem)
	saysCancelledKeys  = keysOf(convention.SaysCancelled)
	saysTimeoutKeys    = keysOf(convention.SaysTimeout)
)

// keys are those of one meaning, the most trusted first. A span is asked for a
// dozen meanings and has few, so most of its attributes are ruled out by their length.
type keys struct {
	meaning convention.Meaning
	names   []string
	lengths uint64
}

func keysOf(m convention.Meaning) *keys {
	k := &keys{meaning: m, names: m.Keys()}
	for _, name := range k.names {
		k.lengths |= 1 << (len(name) % 64)
	}
	return k
}

var absent span.Value

// value returns the value of the most trusted key that has one and was not redacted. The caller must not change it.
func (k *keys) value(s *span.Span) *span.Value {
	if s.Keys == nil {
		return k.find(s.Attrs)
	}
	for _, known := range convention.Among(s, k.meaning) {
		if v := &s.Attrs[known.Index].Value; known.Meaning == k.meaning && isStated(v) {
			return v
		}
	}
	return &absent
}

func isStated(v *span.Value) bool {
	return v.Type != span.Redacted && (v.Type != span.String || v.Str != "")
}

func (k *keys) find(attrs span.Attrs) *span.Value {
	found, better := &absent, k.names
	for i := range attrs {
		a := &attrs[i]
		if k.lengths&(1<<(len(a.Key)%64)) == 0 || !isStated(&a.Value) {
			continue
		}
		if rank := slices.Index(better, a.Key); rank >= 0 {
			found, better = &a.Value, better[:rank]
		}
	}
	return found
}

func (k *keys) in(s *span.Span) bool { return k.value(s).Type != span.Empty }

// isTrue reports whether the value is true, as a boolean or as text.
func (k *keys) isTrue(s *span.Span) bool {
	v := k.value(s)
	return v.Type == span.Bool && v.Int == 1 || v.Type == span.String && strings.EqualFold(v.Str, "true")
}

// text returns the value if it is text or a number, or "".
func (k *keys) text(s *span.Span) string {
	v := k.value(s)
	if v.Type == span.Empty {
		return ""
	}
	return textOf(v)
}

func textOf(v *span.Value) string {
	switch v.Type {
	case span.String:
		return strings.Trim(v.Str, `"`) // MLflow and aiokafka write JSON
	case span.Int:
		return prose.Integer(v.Int)
	case span.Float:
		return strconv.FormatFloat(v.Float(), 'g', -1, 64)
	default:
		return ""
	}
}
