package trafficreport

import (
	"cmp"
	"errors"
	"time"

	"github.com/spanloom/spanloom/internal/output/trafficlog"
	"github.com/spanloom/spanloom/internal/route/traffic"
	"github.com/spanloom/spanloom/internal/text/moment"
)

const (
	// maxPoints is the most in a series. A longer period has longer steps.
	maxPoints = 180
	// longestPeriod keeps a series from being spread over time in which no topic can have figures.
	longestPeriod = 10 * 365 * 24 * time.Hour
)

// QueryError is a fault of the query.
type QueryError struct{ error }

// Query selects a period, and perhaps a part of the traffic.
type Query struct {
	Since       string `json:"since,omitempty" jsonschema:"The start: an RFC 3339 time, or a time ago such as 15m or 7d. By default an hour before the end for services, and a day for models."`
	Until       string `json:"until,omitempty" jsonschema:"The end, written as since is. By default now."`
	Service     string `json:"service,omitempty" jsonschema:"Only this service."`
	Environment string `json:"environment,omitempty" jsonschema:"Only this deployment environment."`
}

func (q Query) selects(key traffic.Key) bool {
	return (q.Service == "" || key.Service == q.Service) && (q.Environment == "" || key.Environment == q.Environment)
}

func (q Query) period(usual time.Duration, now time.Time) (trafficlog.Period, error) {
	since, sinceErr := moment.Parse("since", q.Since, now)
	until, untilErr := moment.Parse("until", q.Until, now)
	if err := errors.Join(sinceErr, untilErr); err != nil {
		return trafficlog.Period{}, QueryError{err}
	}
	if q.Until == "" || until.After(now) {
		until = now
	}
	if q.Since == "" {
		since = until.Add(-usual)
	}
	if since.After(until) {
		return trafficlog.Period{}, QueryError{errors.New("since must be before until, and not in the future")}
	}
	if until.Sub(since) > longestPeriod {
		since = until.Add(-longestPeriod)
	}
	return trafficlog.PeriodOf(since, until.Add(time.Millisecond), now), nil // the end belongs to the period
}

// Period says what time an answer is about. It is the one that was asked for, widened to whole steps.
type Period struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// CountedFrom is set when the topic has no figures from before it. Rates are taken from then on.
	CountedFrom time.Time `json:"counted_from,omitzero"`
	// Each series begins at From, and its points are StepMS apart.
	StepMS int64 `json:"step_ms,omitempty"`
}

func periodOf(p trafficlog.Period, now time.Time) Period {
	stepsInPoint := (int64(p.To.Sub(p.From)/p.Step) + maxPoints - 1) / maxPoints
	period := Period{From: p.From.UTC(), To: p.To.UTC(), StepMS: max(stepsInPoint, 1) * p.Step.Milliseconds()}
	if now.Before(p.To) {
		period.To = now.Truncate(time.Millisecond).UTC()
	}
	return period
}

// noteStart takes the time of the period's first span, and whether there are figures from before the period.
func (p *Period) noteStart(first int64, hasOlder bool) {
	if !hasOlder && first > p.From.Add(traffic.Step).UnixMilli() {
		p.CountedFrom = time.UnixMilli(first).UTC()
	}
}

// seconds returns for how long traffic was counted.
func (p Period) seconds() float64 {
	return max(p.To.Sub(cmp.Or(p.CountedFrom, p.From)).Seconds(), 1)
}

func (p Period) points() int { return int(p.To.Sub(p.From).Milliseconds()/p.StepMS) + 1 }

// pointOf returns the index in a series of a row's time. Log time may be a little ahead of this machine's clock.
func (p Period) pointOf(key traffic.Key) int {
	return min(int((key.Time-p.From.UnixMilli())/p.StepMS), p.points()-1)
}
