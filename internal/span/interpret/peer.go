package interpret

import (
	"cmp"
	"strings"

	"github.com/spanloom/spanloom/internal/span"
)

// Peer returns what s called: a model, a queue, a database such as "postgresql/shop at db:5432",
// or a host and port. It is "" for a span that calls nothing, or does not say what.
func Peer(s *span.Span) string {
	if s.Kind == span.Server || s.Kind == span.Consumer {
		return "" // the address on it is its own
	}
	// A call that failed has only the model that it asked for.
	if model := cmp.Or(requestedModelKeys.text(s), modelKeys.text(s)); model != "" {
		return model
	}
	if queue := destinationKeys.text(s); queue != "" && s.Kind != span.Internal {
		return Operation(queue)
	}
	database, address := dbSystemKeys.text(s), Address(s)
	if name := dbNameKeys.text(s); database != "" && strings.Trim(name, "0123456789") != "" { // Redis numbers its own
		database += "/" + Operation(name)
	}
	if database != "" && address != "" && address != database {
		return database + " at " + address
	}
	return cmp.Or(database, address)
}

// Address returns the host and port that s called, or else the name that it has for that service.
func Address(s *span.Span) string {
	host := peerAddressKeys.text(s)
	if host == "" {
		return peerServiceKeys.text(s)
	}
	port := peerPortKeys.text(s)
	switch {
	case port == "":
		return host
	case !strings.Contains(host, ":"):
		return host + ":" + port
	case strings.HasSuffix(host, ":"+port):
		return host
	}
	return "[" + strings.Trim(host, "[]") + "]:" + port
}
