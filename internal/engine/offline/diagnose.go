package offline

import (
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident"
	"github.com/spanloom/spanloom/internal/engine"
	"github.com/spanloom/spanloom/internal/format/otlp"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/shardlog"
)

const (
	// tick is how often a replay tells the shard the time, as a router does.
	tick = int64(time.Second / time.Millisecond)
	// normalEvery is how often the shard gets what has been learned, as it does from the saved state.
	normalEvery = 15 * tick
)

// Diagnosis is what the incident stage made of a recording.
type Diagnosis struct {
	// Revisions are in the order in which they would have been published.
	Revisions []*evidence.Incident
	Ignored   []evidence.Suspect
	Limits    []incident.Limit
	// Flows counts the requests, and Failed those of the kept ones in which something failed.
	Flows, Failed int
}

// Incidents returns the last revision of each, in the order of their detection.
func (d *Diagnosis) Incidents() (last []*evidence.Incident) {
	places := map[string]int{}
	for _, revision := range d.Revisions {
		if i, seen := places[revision.ID]; seen {
			last[i] = revision
		} else {
			places[revision.ID] = len(last)
			last = append(last, revision)
		}
	}
	return last
}

// replay is a run whose spans arrive as they end, with the incident stage beside it.
type replay struct {
	Run
	Diagnosis
	stage     *incident.Stage
	normal    *atomic.Pointer[incident.Normal]
	learnedAt int64
}

// Diagnose replays the recording through a copy of e with one shard, and returns what would have been said live.
func (r *Recording) Diagnose(e engine.Engine, settings incident.Settings) (*Diagnosis, error) {
	e.Normal = &atomic.Pointer[incident.Normal]{}
	p := &replay{normal: e.Normal, stage: incident.NewStage(settings)}
	p.start(e, p.count)
	slices.SortStableFunc(r.items, byEnd)
	var now int64
	var request []byte
	for _, it := range r.items {
		if it.ended/tick > now/tick {
			if !r.covers(period{now, it.ended}) {
				p.stage.Resume(it.ended)
			}
			p.advance(it.ended / tick * tick)
		}
		now = it.ended
		request = otlp.AppendGroup(request[:0], it.source.resource, it.source.scope, it.message)
		p.router.Request(request, now, func(err error) { p.err = errors.Join(p.err, err) })
	}
	p.finish(now)
	return &p.Diagnosis, p.err
}

// advance takes the shard, and then the stage, to a time.
func (p *replay) advance(now int64) {
	p.tell(now)
	p.judge()
	p.note(p.stage.Advance(now))
	if now-p.learnedAt >= normalEvery {
		p.normal.Store(p.stage.Normal())
		p.learnedAt = now
	}
}

func (p *replay) tell(now int64) {
	p.router.Finish([]shardlog.Input{{Topic: "files", Partitions: 1, Times: []shardlog.PartitionTime{{Time: now}}}}, now, now)
}

// finish judges the flows that are still open. The clock stays, so the end of the input is no silence.
func (p *replay) finish(now int64) {
	p.tell(now)
	for _, force := range []bool{false, true} {
		p.append(shardlog.Command(&shardlog.Item{Kind: shardlog.Flush, Time: shardlog.LogTime(now), Force: force}))
		p.judge()
	}
	p.note(p.stage.Finish(now))
}

// count takes a flow that is kept. Its packet is not written, but counts in the incident's figures as it would live.
func (p *replay) count(g *graph.Graph) {
	if g.Packet.Revision > 1 {
		return
	}
	p.Flows++
	if slices.ContainsFunc(g.Nodes, (*graph.Node).Failed) {
		p.Failed++
	}
}

// judge has the shard do all that is due, and passes its tallies on.
func (p *replay) judge() {
	p.drain()
	p.Flows += p.shard.Commit()
	for _, tally := range p.shard.Tallies() {
		p.err = errors.Join(p.err, p.stage.Add(p.stage.Next, incident.TallyKey(tally.Due), tally.Data))
	}
}

func (p *replay) note(out incident.Outcome, err error) {
	p.err = errors.Join(p.err, err)
	p.Revisions = append(p.Revisions, out.Revisions...)
	p.Ignored = append(p.Ignored, out.Ignored...)
	for _, limit := range out.Limits {
		if !slices.Contains(p.Limits, limit) {
			p.Limits = append(p.Limits, limit)
		}
	}
}
