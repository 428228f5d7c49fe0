package interpret

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spanloom/spanloom/internal/span"
	"github.com/spanloom/spanloom/internal/span/convention"
)

// Outcome is how a span ended. OpenTelemetry has one status for all but the first.
type Outcome uint8

// The outcomes.
const (
	Succeeded Outcome = iota
	Failed
	TimedOut  // a failure too
	Cancelled // by a caller that left
	Suspended // by an exception that only steers the program
)

// IsFailure reports whether something went wrong.
func (o Outcome) IsFailure() bool { return o == Failed || o == TimedOut }

// OutcomeOf returns how s ended.
func OutcomeOf(s *span.Span) Outcome {
	if endedPlainly(s) || IsASGIMessage(s) { // a message repeats the status of the answer that it carries
		return Succeeded
	}
	status, exception := StatusOf(s), Exception(s)
	kind := shortName(exception)
	failed := s.Status == span.StatusError || FailedWithoutStatus(s) || !status.OK() && RaisedQuietly(s)
	switch {
	case convention.Suspensions.Has(kind):
		return Suspended
	case failed && (status.Outcome == TimedOut || speaksOfTimeout(strings.ToLower(kind)) || saysTimeout(s)): // first, since a client cancels what timed out
		return TimedOut
	case cancellation(s, status, exception) != "":
		return Cancelled
	case failed:
		return Failed
	default:
		return Succeeded
	}
}

// troubleKeys are all but the HTTP status by which a span can show that it did not succeed.
var troubleKeys = convention.NewIndex(convention.ErrorType, convention.ErrorTag, convention.GRPCStatus, convention.RPCStatus,
	convention.FinishReason, convention.MCPMethod, convention.ProxyFlags)

// endedPlainly is a quick test that passes most spans which succeeded, and no other.
func endedPlainly(s *span.Span) bool {
	return s.Status != span.StatusError && len(s.Events) == 0 && !troubleKeys.MayBeIn(s.Keys) &&
		httpStatus(s).Outcome == Succeeded && httpStatusCode(s) < convention.HTTPServerError
}

// FailedWithoutStatus reports whether s has no status, and an HTTP status of 500 or more or a true error tag, as proxies write them.
func FailedWithoutStatus(s *span.Span) bool {
	return s.Status == span.StatusUnset && convention.ShowsFailure(httpStatusCode(s), errorTagKeys.isTrue(s))
}

// RaisedQuietly reports whether s is a request or a job that recorded an exception and has no status.
// An exception that was logged as a warning does not count.
func RaisedQuietly(s *span.Span) bool {
	endsWork := s.Kind == span.Server || s.Kind == span.Consumer || s.Parent.IsZero()
	return endsWork && s.Status == span.StatusUnset && len(s.Events) > 0 && !Listens(s) && slices.ContainsFunc(s.Events, func(e span.Event) bool {
		severity := e.Attrs.Get(span.SeverityKey).Text()
		raised := e.Name.Text() == "exception" || e.Attrs.Get("exception.type").Type != span.Empty
		return raised && (severity == "" || severity == "ERROR" || severity == "FATAL")
	})
}

func saysTimeout(s *span.Span) bool {
	return saysTimeoutKeys.isTrue(s) || speaksOfTimeout(strings.ToLower(s.Message.Text())) ||
		proxyFlag(s, convention.TimeoutFlags.Has) != ""
}

// proxyFlag returns the first of a proxy's response flags that matches, or "".
func proxyFlag(s *span.Span, matches func(string) bool) string {
	if !proxyFlagsKeys.in(s) {
		return ""
	}
	for flag := range strings.SplitSeq(proxyFlagsKeys.text(s), ",") {
		if matches(flag) {
			return flag
		}
	}
	return ""
}

// ProxyFault returns why a proxy says that s failed, such as "no healthy upstream", or "".
func ProxyFault(s *span.Span) string {
	isFault := func(flag string) bool { return convention.ProxyFaults[flag] != "" }
	return convention.ProxyFaults[proxyFlag(s, isFault)]
}

func speaksOfTimeout(lower string) bool {
	return slices.ContainsFunc([]string{"timeout", "timed out", "timedout", "deadline"}, func(word string) bool { return strings.Contains(lower, word) })
}

// Cancellation says what shows that s was cancelled, or returns "".
func Cancellation(s *span.Span) string { return cancellation(s, StatusOf(s), Exception(s)) }

func cancellation(s *span.Span, status Status, kind string) string {
	switch {
	case status.Outcome == Cancelled:
		return status.String()
	case convention.Cancellations.Has(shortName(kind)):
		return kind
	case aborted(finishReasonKeys.value(s)):
		return "finish reason abort"
	case mcpMethodKeys.text(s) == "notifications/cancelled":
		return "MCP notifications/cancelled"
	case status.Code == "" && proxyFlag(s, convention.CancelledFlags.Has) != "":
		return "its client left"
	case saysCancelledKeys.isTrue(s) && (s.Status == span.StatusError || FailedWithoutStatus(s)):
		return "its error says so"
	default:
		return ""
	}
}

func aborted(reasons *span.Value) bool {
	return reasons.Type == span.String && strings.Trim(reasons.Str, `["]`) == "abort" ||
		slices.ContainsFunc(reasons.Items(), func(item span.Attr) bool { return item.Value.Text() == "abort" })
}

// unnamed types say nothing of an error.
var unnamed = []string{"_OTHER", "*errors.errorString", "*errors.joinError", "*fmt.wrapError", "*fmt.wrapErrors", "*status.Error"}

// Exception returns the full name of the type of the error that s recorded, or "".
// Of several exceptions it takes the last, since s went on after the others.
func Exception(s *span.Span) string {
	names := func(kind string) bool {
		return kind != "" && !slices.Contains(unnamed, kind) && !isNumber(kind) && !slices.Contains(grpcCodes, kind)
	}
	if kind := errorTypeKeys.text(s); names(kind) {
		return kind
	}
	for i := range slices.Backward(s.Events) {
		if kind := textOf(errorTypeKeys.find(s.Events[i].Attrs)); names(kind) {
			return kind
		}
	}
	return ""
}

// shortName drops the package, which one library writes and the next does not, unless too little is left.
func shortName(kind string) string {
	if kind == "" {
		return ""
	}
	if short := kind[strings.LastIndexAny(kind, `.:\`)+1:]; short != "Error" && short != "Exception" && short != "" {
		return short
	}
	return kind
}

// Code returns the code that the peer gave for a failure, such as "HTTP 429" or "code 42703", or "".
func Code(s *span.Span) string {
	if status := StatusOf(s).String(); status != "" {
		return status
	}
	code := dbStatusKeys.text(s)
	if kind := errorTypeKeys.text(s); code == "" && (isNumber(kind) || slices.Contains(grpcCodes, kind)) {
		code = kind
	}
	if code == "" {
		return ""
	}
	return "code " + code
}

// ErrorType returns a short name for the way in which s failed, such as UndefinedColumn or "HTTP 503". It never holds an error's text.
func ErrorType(s *span.Span) string {
	kind := cmp.Or(providerCodeKeys.text(s), shortName(Exception(s)))
	if code := dbStatusKeys.text(s); kind != "" && code != "" { // a JDBC driver has one type for every error
		return kind + " " + code
	}
	kind = cmp.Or(kind, Code(s))
	if kind == "" && saysTimeout(s) {
		return "timeout"
	}
	return cmp.Or(kind, ProxyFault(s))
}

// SameException reports whether two results of [Exception] name one type.
func SameException(a, b string) bool { return a != "" && shortName(a) == shortName(b) }

func isNumber(text string) bool {
	digits := strings.TrimPrefix(text, "-")
	return digits != "" && strings.Trim(digits, "0123456789") == ""
}
