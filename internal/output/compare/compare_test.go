package compare

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/spanloom/spanloom/internal/route/traffic"
)

// served returns a service's requests, with log-normal latencies.
func served(random *rand.Rand, requests int, median time.Duration, failing float64) *traffic.Table {
	var table traffic.Table
	f := table.Row(traffic.Key{Origin: traffic.Origin{Service: "shop"}})
	f.Count, f.Seen = int64(requests), int64(requests)
	for range requests {
		f.Latency.Add(time.Duration(float64(median)*math.Exp(0.4*random.NormFloat64())), 1)
		if random.Float64() < failing {
			f.Failed++
		}
	}
	return &table
}

func TestAChangeIsMarkedOnlyIfItIsLargeEnough(t *testing.T) {
	const tries, median, failing = 200, 100 * time.Millisecond, 0.1
	for _, c := range []struct {
		name        string
		requests    int
		median      time.Duration
		failing     float64
		least, most int
	}{
		{"no change", 150, median, failing, 0, 0},
		{"1.4 times as slow, which noise often makes 1.5", 150, 140 * time.Millisecond, failing, 0, tries / 20},
		{"1.8 times the odds of failure", 1500, median, 1.0 / 6, 0, tries / 20},
		{"twice as slow", 150, 2 * median, failing, 190, tries},
		{"three times as slow, in few requests", 30, 3 * median, failing, 190, tries},
		{"all of a few requests fail", 30, median, 1, tries, tries},
	} {
		random := rand.New(rand.NewPCG(1, 2))
		marked := 0
		for range tries {
			result := Tables(served(random, c.requests, median, failing), served(random, c.requests, c.median, c.failing))
			marked += min(result.Regressions, 1)
		}
		if marked < c.least || marked > c.most {
			t.Errorf("%s: marked in %d of %d tries, want %d to %d", c.name, marked, tries, c.least, c.most)
		}
	}
}

func TestDriftingTimingsCountForLess(t *testing.T) {
	const n = 2500
	random := rand.New(rand.NewPCG(1, 2))
	var steady, drifting []timing
	for _, i := range random.Perm(n) {
		noise, drift := 0.4*random.NormFloat64(), 0.4*math.Sin(float64(i)/200)
		steady = append(steady, timing{int64(i), int64(1e8 * math.Exp(noise))})
		drifting = append(drifting, timing{int64(i), int64(1e8 * math.Exp(noise+drift))})
	}
	// The drift is a third of the variance, and a batch has 50 timings.
	if a, b := designEffect(steady), designEffect(drifting); a > 1.5 || b < 14 || b > 21 {
		t.Errorf("got %.1f and %.1f, want about 1 and 17", a, b)
	}
}
