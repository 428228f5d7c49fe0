package detect

import (
	"math"
	"testing"
)

func TestSurpriseIsFishersExactTest(t *testing.T) {
	for _, c := range []struct {
		a, b   fraction
		chance float64
	}{
		{fraction{4, 4}, fraction{0, 4}, 1.0 / 70}, // all eight cups of tea told apart
		{fraction{3, 4}, fraction{1, 4}, 17.0 / 70},
		{fraction{1, 4}, fraction{3, 4}, 1},
		{fraction{5, 5}, fraction{0, 20}, 1.0 / 53130},
	} {
		if got := math.Exp(-surprise(c.a, c.b)); math.Abs(got/c.chance-1) > 1e-6 {
			t.Errorf("%v against %v: got %g, want %g", c.a, c.b, got, c.chance)
		}
	}
}
