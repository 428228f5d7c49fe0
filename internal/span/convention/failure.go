package convention

import (
	"strings"

	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/span"
)

// What a span says about going wrong.
var (
	ErrorType     = meaning("error type")
	ErrorTag      = meaning("it failed, if true")
	SaysTimeout   = meaning("its message spoke of a timeout")
	SaysCancelled = meaning("it was cancelled, by its message or its proxy")
	ProviderCode  = meaning("the model provider's code in its message")
	CutAttrs      = meaning("attributes cut from a span that was too large")
	CutEvents     = meaning("events cut from it")
	CutLinks      = meaning("links cut from it")
	Exception     = meaning("exception")
)

var failures = family{"Failures", []row{
	{ErrorType, Identifier, 0, `error.type error.kind exception.type`},
	{ProviderCode, Identifier, 0, `spanloom.provider_code`},
	{ErrorTag, Quantity, 0, `error`},
	{SaysTimeout, Content, 0, `spanloom.timeout`},
	{SaysCancelled, Content, 0, `spanloom.cancelled`},
	{SaysCancelled, Quantity, 0, `canceled`},
	{None, Identifier, 0, `otel.status_code level log.severity otel.event.name`},
	{None, Quantity, 0, `exception.escaped`},
	{CutAttrs, Quantity, 0, `spanloom.cut.attributes`},
	{CutEvents, Quantity, 0, `spanloom.cut.events`},
	{CutLinks, Quantity, 0, `spanloom.cut.links`},
	{None, ErrorMessage, 0, `exception.message error.message otel.status_description`},
}, []row{
	{meaning: Exception, names: `exception, error, gen_ai.client.operation.exception, db.client.operation.exception, faas.invocation.exception,
		http.client.request.exception, http.server.request.exception, rpc.client.call.exception, rpc.server.call.exception,
		messaging.create.exception, messaging.send.exception, messaging.receive.exception, messaging.process.exception, messaging.settle.exception`},
	{names: span.GapEvent + `, log`},
}}

// HTTP statuses with a meaning of their own.
const (
	HTTPSwitchingProtocols = 101
	HTTPServerError        = 500
)

// ShowsFailure reports whether the HTTP status and the error tag of a span with no status show that it failed.
// A proxy tags a WebSocket that its server closed, which is how every WebSocket ends.
func ShowsFailure(httpStatus int, tagged bool) bool {
	return httpStatus >= HTTPServerError || tagged && httpStatus != HTTPSwitchingProtocols
}

var failureKeys = NewIndex(HTTPStatus, ErrorTag)

// FailedWithoutStatus is [ShowsFailure] for a span in its wire form. It sees every span, and does not allocate.
func FailedWithoutStatus(s *otlp.Span) bool {
	if s.Status != span.StatusUnset || !failureKeys.MayBeIn(s.Keys) {
		return false
	}
	httpStatus, tagged := 0, false
	for e, a := range failureKeys.In(s) {
		v := &a.Value
		if e.Meaning == HTTPStatus {
			httpStatus = max(httpStatus, int(amount(v)))
		} else {
			tagged = v.Tag == otlp.ValueBool && v.Num != 0 || strings.EqualFold(view(v.Text()), "true")
		}
	}
	return ShowsFailure(httpStatus, tagged)
}
