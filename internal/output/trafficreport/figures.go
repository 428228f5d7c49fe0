package trafficreport

import (
	"math"
	"time"

	"github.com/spanloom/spanloom/internal/route/traffic"
)

// Quantiles are those of some durations, in milliseconds. They are estimates, within about 3%.
type Quantiles struct {
	Median float64 `json:"median"`
	P95    float64 `json:"p95"`
}

// quantilesOf returns nil if there are no durations.
func quantilesOf(d *traffic.Durations) *Quantiles {
	if d.Count() == 0 {
		return nil
	}
	at := func(share float64) float64 { return rounded(d.Quantile(share).Seconds() * 1000) }
	return &Quantiles{Median: at(0.5), P95: at(0.95)}
}

// rounded keeps three significant digits, which is more than any figure here is good for.
func rounded(value float64) float64 {
	if value <= 0 {
		return 0
	}
	exponent := int(math.Floor(math.Log10(value))) - 2
	if exponent >= 0 {
		return math.Round(value/math.Pow10(exponent)) * math.Pow10(exponent)
	}
	return math.Round(value*math.Pow10(-exponent)) / math.Pow10(-exponent)
}

func timeOf(ms int64) time.Time { return time.UnixMilli(ms).UTC() }

// earliest returns the lesser of two times, of which 0 is none.
func earliest(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}
