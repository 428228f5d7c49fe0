package compare

import (
	"math"
	"time"
)

// boundZ is how many standard errors lie between an estimate and its one-sided 95% confidence bounds.
const boundZ = 1.645

// An estimate is what a sample says of its traffic: a value, and the bounds of the true one.
type estimate struct{ value, low, high float64 }

// A threshold is the least change that matters. A change must reach both.
type threshold struct{ ratio, difference float64 }

// reachedBy reports whether the change is that large with 95% confidence. To go by the values
// alone would mark a smaller change, such as a busy machine makes, whenever noise adds the rest.
func (t threshold) reachedBy(a, b estimate) bool {
	if a.value > b.value {
		a, b = b, a
	}
	// The lower bound of b - factor × a. Independent errors add as squares.
	excess := func(factor float64) float64 {
		return b.value - factor*a.value - math.Hypot(b.value-b.low, factor*(a.high-a.value))
	}
	return excess(max(t.ratio, 1)) > 0 && excess(1) >= t.difference
}

// estimate is Wilson's interval and its centre, which also hold for a share near 0 or 1.
func (p proportion) estimate() estimate {
	const z2 = boundZ * boundZ
	centre := (p.some + z2/2) / (p.all + z2)
	margin := boundZ * math.Sqrt(p.some*(p.all-p.some)/p.all+z2/4) / (p.all + z2)
	return estimate{value: centre, low: max(centre-margin, 0), high: min(centre+margin, 1)}
}

// odds turns the estimate of a share into that of its odds.
func (e estimate) odds() estimate {
	of := func(share float64) float64 { return share / (1 - share) }
	return estimate{value: of(e.value), low: of(e.low), high: of(e.high)}
}

func (m moments) estimate() estimate {
	mean, margin := m.mean(), boundZ*math.Sqrt(m.variance()/m.n)
	return estimate{value: mean, low: mean - margin, high: mean + margin}
}

// estimate is that of a quantile, in milliseconds. The share of durations below the
// true quantile is binomial, so the quantiles at that share's bounds enclose it.
func (t timings) estimate(q float64) estimate {
	n := float64(t.Count()) * t.seenShare / t.designEffect
	below := proportion{some: q * n, all: n}.estimate()
	at := func(share float64) float64 { return milliseconds(t.Quantile(share)) }
	return estimate{value: at(q), low: at(below.low), high: at(below.high)}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// rateOf takes the requests that were seen as a Poisson count, whose square root has a standard error of a half.
func rateOf(seen, exposure float64) estimate {
	low, high := max(math.Sqrt(seen)-boundZ/2, 0), math.Sqrt(seen)+boundZ/2
	return estimate{value: seen / exposure, low: low * low / exposure, high: high * high / exposure}
}
