package detect

import "math"

// fraction is how many of some flows showed a symptom.
type fraction struct{ shown, all int64 }

func (r *fraction) count(shown bool) {
	r.all++
	if shown {
		r.shown++
	}
}

func (r *fraction) uncount(shown bool) {
	r.all--
	if shown {
		r.shown--
	}
}

func (r fraction) plus(o fraction) fraction  { return fraction{r.shown + o.shown, r.all + o.all} }
func (r fraction) minus(o fraction) fraction { return fraction{r.shown - o.shown, r.all - o.all} }
func (r fraction) share() float64            { return float64(r.shown) / float64(max(r.all, 1)) }

// surprise is Fisher's exact test: minus the logarithm of the chance that so many of the
// symptoms would fall to a, if a and b were alike. It allows for a normal that rests on few flows.
func surprise(a, b fraction) float64 {
	if a.share() <= b.share() {
		return 0
	}
	k, n, shown, all := float64(a.shown), float64(a.all), float64(a.shown+b.shown), float64(a.all+b.all)
	exactly := logChoose(shown, k) + logChoose(all-shown, n-k) - logChoose(all, n)
	orMore := 1.0
	for term := 1.0; k < min(n, shown) && term > 1e-6; k++ {
		term *= (shown - k) * (n - k) / ((k + 1) * (all - shown - n + k + 1))
		orMore += term
	}
	return -exactly - math.Log(orMore)
}

func logChoose(n, k float64) float64 { return logFactorial(n) - logFactorial(k) - logFactorial(n-k) }

func logFactorial(n float64) float64 {
	value, _ := math.Lgamma(n + 1)
	return value
}
