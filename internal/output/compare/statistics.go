package compare

import (
	"math"

	"github.com/spanloom/spanloom/internal/route/traffic"
)

// Each test returns the chance of a difference at least as large between two samples of the same traffic.

// fewestValues is the least from which a spread can be told.
const fewestValues = 10

type proportion struct{ some, all float64 }

func (p proportion) value() *float64 {
	if p.all == 0 {
		return nil
	}
	return new(p.some / p.all)
}

// proportionTest is the G-test of a two-by-two table, which unlike the z-test holds for rare events.
func proportionTest(a, b proportion) float64 {
	pooled := (a.some + b.some) / (a.all + b.all)
	var g float64
	for _, p := range []proportion{a, b} {
		g += deviance(p.some, p.all*pooled) + deviance(p.all-p.some, p.all*(1-pooled))
	}
	return normalTails(math.Sqrt(max(g, 0)))
}

// splitTest is the G-test of whether two counts divide as their exposures do.
func splitTest(a, b, exposureA, exposureB float64) float64 {
	rate := (a + b) / (exposureA + exposureB)
	return normalTails(math.Sqrt(max(deviance(a, rate*exposureA)+deviance(b, rate*exposureB), 0)))
}

func deviance(observed, expected float64) float64 {
	if observed <= 0 || expected <= 0 {
		return 0
	}
	return 2 * observed * math.Log(observed/expected)
}

// normalTails returns the chance that a standard normal variable is further than z from 0.
func normalTails(z float64) float64 { return math.Erfc(math.Abs(z) / math.Sqrt2) }

// moments are the number, the sum and the sum of squares of some values.
type moments struct{ n, sum, squares float64 }

func (m *moments) add(value float64) {
	m.n++
	m.sum += value
	m.squares += value * value
}

func (m moments) mean() float64 { return m.sum / m.n }

func (m moments) variance() float64 { return max(m.squares/m.n-m.mean()*m.mean(), 0) }

// sumOnly stands in for the values of a row's requests, of which only the sum was kept.
// It takes their spread to be as large as their mean, which is more than most have.
func sumOnly(f *traffic.Figures, sum int64) moments {
	if f.Count <= 0 {
		return moments{}
	}
	n, mean := float64(f.Seen), float64(sum)/float64(f.Count)
	return moments{n: n, sum: n * mean, squares: 2 * n * mean * mean}
}

func (m moments) value() *float64 {
	if m.n == 0 {
		return nil
	}
	return new(m.mean())
}

// meanTest is the z-test of two means, with the variance of both samples together. That variance includes their
// difference, so a handful of values that happen to be equal cannot make a change look certain.
func meanTest(a, b moments) float64 {
	if min(a.n, b.n) < fewestValues {
		return 1
	}
	variance := moments{n: a.n + b.n, sum: a.sum + b.sum, squares: a.squares + b.squares}.variance()
	if variance == 0 {
		return 1
	}
	return normalTails((b.mean() - a.mean()) / math.Sqrt(variance*(1/a.n+1/b.n)))
}
