package convention

import (
	"math"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"github.com/spanloom/spanloom/internal/format/otlp"
)

var callKeys = NewIndex(SpanType, RequestedModel, Model, ResponseID, FirstToken, FirstTokenAt, FinishReason, MaxTokens,
	InputTokens, FreshTokens, OutputTokens, TotalTokens, CachedTokens, CacheWriteTokens, TokenUsage)

// ModelCall is one span's account of a model call. A number that it does not give is negative.
type ModelCall struct {
	// Model is the one that answered, or else the one that was asked for. Like ResponseID it is as recorded, so not yet safe to show.
	Model, ResponseID []byte
	Input, Output     float64 // tokens; an agent's total is left out
	FirstToken        float64 // seconds
	IsCall            bool    // the span is one call to a model, which may have failed, and no agent's run
	Truncated         bool    // its answer was cut at the limit on tokens
}

// ReadModelCall returns the account that s gives. It sees every span, and does not allocate.
func ReadModelCall(s *otlp.Span) ModelCall {
	c, usage := ModelCall{Input: -1, Output: -1, FirstToken: -1}, NoUsage
	if len(s.Events) == 0 && !callKeys.MayBeIn(s.Keys) {
		return c
	}
	var spanType, requested []byte
	modelRank, maxTokens := math.MaxInt, -1.0
	for e, a := range callKeys.In(s) {
		v := &a.Value
		switch e.Meaning {
		case SpanType:
			spanType = unquote(v.Text())
		case RequestedModel:
			requested = unquote(v.Text())
		case FinishReason:
			c.Truncated = c.Truncated || StoppedAtLimit(view(v.FirstText()))
		case MaxTokens:
			maxTokens = amount(v)
		case Model:
			if name := unquote(v.Text()); e.Rank < modelRank && len(name) > 0 {
				c.Model, modelRank = name, e.Rank
			}
		case ResponseID:
			c.ResponseID = v.Text()
		case TokenUsage:
			usage.NoteObject(v.Text())
		case FirstToken:
			c.FirstToken = amount(v) / float64(time.Second/e.Unit)
		case FirstTokenAt:
			if at, err := time.Parse(time.RFC3339Nano, view(unquote(v.Text()))); err == nil {
				c.FirstToken = at.Sub(time.Unix(0, s.Start)).Seconds()
			}
		default:
			usage.Note(e.Meaning, amount(v))
		}
	}
	if len(c.Model) == 0 {
		c.Model = requested
	}
	c.IsCall = (usage != NoUsage || len(c.Model) > 0) && !IsRun(view(spanType), view(s.Name))
	if c.IsCall {
		c.Input, c.Output = usage.In(), usage.Out
	}
	// A classifier or a probe asks for one token.
	c.Truncated = c.IsCall && c.Output != 1 && (c.Truncated || maxTokens > 0 && c.Output >= maxTokens)
	for i := 0; i < len(s.Events) && c.FirstToken < 0; i++ {
		if e := events[string(s.Events[i].Name)]; e != nil && e.Meaning == FirstToken {
			c.FirstToken = time.Duration(s.Events[i].Time - s.Start).Seconds()
		}
	}
	if !Within(c.FirstToken*float64(time.Second), float64(s.End-s.Start)) {
		c.FirstToken = -1
	}
	return c
}

// StoppedAtLimit reports whether one of a call's finish reasons, which have commas between them, is the limit on tokens.
func StoppedAtLimit(reasons string) bool {
	for reason := range strings.SplitSeq(reasons, ",") {
		if LengthLimits.Has(strings.Trim(reason, `(['"]) `)) {
			return true
		}
	}
	return false
}

// maxAmount keeps one wild value from swamping a counter for good.
const maxAmount = math.MaxInt32

// amount returns a number, or the number in a text, or -1.
func amount(v *otlp.Value) float64 {
	if n, ok := v.Number(); ok {
		return plausible(n)
	}
	return parse(v.Text())
}

func parse(text []byte) float64 {
	if len(text) == 0 || text[0] < '0' || text[0] > '9' {
		return -1
	}
	n, err := strconv.ParseFloat(view(text), 64)
	if err != nil {
		return -1
	}
	return plausible(n)
}

func plausible(n float64) float64 {
	if n >= 0 && n <= maxAmount { // false for NaN
		return n
	}
	return -1
}

// unquote undoes the JSON encoding that MLflow and Langfuse give every value.
func unquote(text []byte) []byte {
	if n := len(text); n >= 2 && text[0] == '"' && text[n-1] == '"' {
		return text[1 : n-1]
	}
	return text
}

// view is text as a string, for a parser that does not keep it.
func view(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }
