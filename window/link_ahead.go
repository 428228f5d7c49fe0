package window

import "github.com/spanloom/spanloom/internal/shardlog"

// While most flows are kept, as in an outage, a member sends its spans with its first report, as if it had been asked.
// That saves a round trip, and a second unpacking of its blocks. An origin that needs anything else still fetches it.

// leastBlocksAhead is the least [Budget.Blocks] with which it does. With less its blocks
// are not at hand anyway, and hundreds of shards would have too many copies on their way.
const leastBlocksAhead = 128 << 10

// trend goes up with each flow that is kept, and down with each that is not.
type trend int

const maxTrend = 8

func (t *trend) note(kept bool) {
	if kept {
		*t = min(*t+1, maxTrend)
	} else {
		*t = max(*t-2, 0)
	}
}

func (t trend) isHigh() bool { return t >= maxTrend/2 }

// expectsFetch reports whether the trace is a small member whose first report, to its one trace upstream, is likely to bring a fetch.
func (r *review) expectsFetch(near neighbours) bool {
	t, ups := r.t, r.t.links.up.list
	if !r.keeping.isHigh() || r.step.cramped || len(ups) != 1 || ups[0].told != 0 || len(near.twoWay) > 0 {
		return false
	}
	return t.summary.Spans > 0 && t.summary.Bytes <= shardlog.ItemBytes
}

func (r *review) replyAhead() {
	l := r.t.links
	origin := l.up.list[0].peer
	l.fetches = append(l.fetches, fetch{origin, shardlog.Coverage{Via: 1}, []address{origin}})
	r.reply()
}
