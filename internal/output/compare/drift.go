package compare

import (
	"cmp"
	"math"
	"slices"
)

// A timing is when a request or a model call began and how long it took, in nanoseconds.
type timing struct{ start, duration int64 }

// designEffect returns how many of the timings are worth one independent timing. Requests that are close in time
// share the machine's load, so a run whose latency drifts says less than its size suggests.
//
// This is the method of batch means: the variance between batches of √n timings, over what independence would give.
func designEffect(timings []timing) float64 {
	if len(timings) < fewestValues {
		return 1
	}
	slices.SortFunc(timings, func(a, b timing) int {
		return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.duration, b.duration))
	})
	size := int(math.Sqrt(float64(len(timings))))
	var all, batchMeans moments
	for batch := range slices.Chunk(timings[:len(timings)/size*size], size) {
		var sum float64
		for _, t := range batch {
			logarithm := math.Log1p(float64(max(t.duration, 0))) // or one slow request would decide
			all.add(logarithm)
			sum += logarithm
		}
		batchMeans.add(sum / float64(size))
	}
	if all.variance() == 0 {
		return 1
	}
	return min(max(float64(size)*batchMeans.variance()/all.variance(), 1), float64(size))
}
