package compare

import (
	"math"
	"slices"
	"time"

	"github.com/spanloom/spanloom/internal/route/traffic"
)

// The values of [Measure.Name].
const (
	MeasureRate         = "rate"
	MeasureFailures     = "failures"
	MeasureMedian       = "latency_median"
	MeasureP95          = "latency_p95"
	MeasureCalls        = "calls"
	MeasureInputTokens  = "input_tokens"
	MeasureOutputTokens = "output_tokens"
	MeasureFirstToken   = "time_to_first_token"
	MeasureTimePerToken = "time_per_token"
	MeasureTruncated    = "truncated"
)

// The values of [Measure.Unit].
const (
	unitRate         = "requests/s"
	unitShare        = "share"
	unitMilliseconds = "ms"
	unitCalls        = "calls"
	unitTokens       = "tokens"
)

// The least changes that matter. Times need more than counts, since they also move with the machine's other load.
var (
	leastRate     = threshold{ratio: 2}
	leastOdds     = threshold{ratio: 2} // so that 60% against 100% counts as 1% against 2% does
	leastShare    = threshold{difference: 0.005}
	leastMedian   = threshold{ratio: 1.5, difference: 10} // milliseconds
	leastP95      = threshold{ratio: 2, difference: 10}
	leastPerToken = threshold{ratio: 1.5}
	leastCalls    = threshold{ratio: 1.25, difference: 0.5}
	leastTokens   = threshold{ratio: 1.25, difference: 1}
)

// measures returns those that either side has.
func measures(kind string, a, b *sample) []Measure {
	list := []Measure{
		share(MeasureFailures, a.part(a.Failed, a.Count), b.part(b.Failed, b.Count)),
		quantile(MeasureMedian, 0.5, leastMedian, a.timed(&a.Latency), b.timed(&b.Latency)),
		quantile(MeasureP95, 0.95, leastP95, a.timed(&a.Latency), b.timed(&b.Latency)),
		mean(MeasureCalls, unitCalls, leastCalls, a.calls, b.calls),
		mean(MeasureInputTokens, unitTokens, leastTokens, a.input, b.input),
		mean(MeasureOutputTokens, unitTokens, leastTokens, a.output, b.output),
	}
	if kind == KindModel {
		list = append(list,
			quantile(MeasureFirstToken, 0.5, leastMedian, a.timed(&a.FirstToken), b.timed(&b.FirstToken)),
			quantile(MeasureTimePerToken, 0.5, leastPerToken, a.timed(&a.PerToken), b.timed(&b.PerToken)),
			share(MeasureTruncated, a.part(a.Truncated, a.Count-a.Failed), b.part(b.Truncated, b.Count-b.Failed)))
	}
	return slices.DeleteFunc(list, func(m Measure) bool { return m.Before == nil && m.After == nil })
}

// seenShare scales counts back to the spans that arrived, since only those are evidence.
func (s *sample) seenShare() float64 {
	if s.Count == 0 {
		return 1
	}
	return float64(s.Seen) / float64(s.Count)
}

func (s *sample) part(some, all int64) proportion {
	return proportion{some: float64(some) * s.seenShare(), all: float64(all) * s.seenShare()}
}

// timings are some durations of a sample.
type timings struct {
	*traffic.Durations
	seenShare, designEffect float64
}

func (s *sample) timed(d *traffic.Durations) timings {
	return timings{d, s.seenShare(), max(s.designEffect, 1)}
}

func (t timings) value(q float64) *float64 {
	if t.Count() == 0 {
		return nil
	}
	return new(milliseconds(t.Quantile(q)))
}

func (t timings) above(d time.Duration) proportion {
	return proportion{some: float64(t.Above(d)) * t.seenShare, all: float64(t.Count()) * t.seenShare}
}

func rate(a, b *sample, secondsBefore, secondsAfter float64) Measure {
	// Sampling shortens the time for which requests could be seen.
	seenA, exposureA := float64(a.Seen), secondsBefore*a.seenShare()
	seenB, exposureB := float64(b.Seen), secondsAfter*b.seenShare()
	before, after := rateOf(seenA, exposureA), rateOf(seenB, exposureB)
	return Measure{
		Name: MeasureRate, Unit: unitRate, Before: &before.value, After: &after.value,
		large: leastRate.reachedBy(before, after), chance: splitTest(seenA, seenB, exposureA, exposureB),
	}
}

func share(name string, a, b proportion) Measure {
	m := Measure{Name: name, Unit: unitShare, Before: a.value(), After: b.value()}
	if m.Before != nil && m.After != nil {
		before, after := a.estimate(), b.estimate()
		m.large = leastShare.reachedBy(before, after) && leastOdds.reachedBy(before.odds(), after.odds())
		m.chance = proportionTest(a, b)
	}
	return m
}

// quantile tests whether the two sides have different shares above a time between their quantiles.
func quantile(name string, q float64, least threshold, a, b timings) Measure {
	m := Measure{Name: name, Unit: unitMilliseconds, Before: a.value(q), After: b.value(q)}
	if m.Before != nil && m.After != nil {
		between := time.Duration(math.Sqrt(float64(a.Quantile(q)) * float64(b.Quantile(q))))
		m.large = least.reachedBy(a.estimate(q), b.estimate(q))
		m.chance = proportionTest(a.above(between), b.above(between))
	}
	return m
}

// mean has no values where both sides have nothing but zeros, as a service that uses no model has for tokens.
func mean(name, unit string, least threshold, a, b moments) Measure {
	m := Measure{Name: name, Unit: unit}
	if a.sum+b.sum > 0 {
		m.Before, m.After = a.value(), b.value()
	}
	if m.Before != nil && m.After != nil {
		m.large = least.reachedBy(a.estimate(), b.estimate())
		m.chance = meanTest(a, b)
	}
	return m
}
