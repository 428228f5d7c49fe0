package window

import "time"

// offer asks the judge whether the flow belongs to its sample, as soon as the origin is quiet. To wait for the
// members would offer flows in the order of their reports, and in a backlog that is not the order of their times.
func (r *review) offer(f *flow) {
	t := r.t
	if t.offered || t.counted == rooted || t.countedNow() != rooted || f.summary.Spans == 0 {
		return
	}
	t.offered = true
	r.sample(f)
}

func (r *review) sample(f *flow) {
	t := r.t
	if !t.sampled {
		t.sampled = r.opts.Judge.Samples(t.address.Trace, &f.summary, r.dueAfter(0).Time())
	}
}

// dueAfter returns when live traffic would have the trace judged, had it waited for extra.
// In a backlog the clock moves in leaps, so it may be far later.
func (r *review) dueAfter(extra time.Duration) logTime {
	return min(r.t.last.Add(r.timing.settle+extra), r.clock.now)
}

// count shows the flow to the metrics and the tallies, once. While a message is still in its
// queue that is put off, for at most patience, or the flow's latency would leave the queue out.
func (r *review) count(f *flow) wait {
	t := r.t
	if f.summary.Spans == 0 {
		return done
	}
	if t.counted == uncounted {
		if f.summary.Queued() && !r.forced() && !r.outwaited() {
			return r.bePatient(r.timing.patience)
		}
		kept := t.past != nil && t.past.kept.Keep
		r.opts.Judge.Observe(&f.summary, kept)
		r.keeping.note(kept)
	}
	if t.countedNow() > t.counted && !t.offered {
		r.sample(f)
	}
	t.counted = max(t.counted, t.countedNow())
	if t.sampled && !t.setAside() {
		r.fetch(f)
		if f.fetching() {
			return forReplies
		}
		r.guard(func() { r.study(f) })
	}
	t.sampled = false
	return done
}

// outwaited reports that a message has had its patience. Only the last flush cuts that short,
// so that the judge has seen the messages that were consumed before it is asked about those that were not.
func (r *review) outwaited() bool {
	return r.t.last <= r.clock.forced || r.now >= r.t.last.Add(r.timing.settle+r.timing.patience)
}

func (r *review) study(f *flow) {
	flow := r.decode(f)
	if len(flow.Spans) > 0 {
		r.opts.Judge.Study(&flow.Flow)
	}
}
