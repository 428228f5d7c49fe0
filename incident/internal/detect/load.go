package detect

import (
	"cmp"
	"slices"

	"github.com/spanloom/spanloom/incident/internal/normal"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

const (
	// Calls are counted by loadGrain, and kept for loadMemory. A rise is set against loadBaseline before the onset.
	loadGrain    = 10 * second
	loadMemory   = 15 * minute
	loadBaseline = 5 * minute
)

// load counts who calls each model server, database and GPU.
type load map[user][]point

// user is an entrypoint that calls a server.
type user struct{ environment, server, service, name string }

func compareUsers(a, b user) int {
	return cmp.Or(cmp.Compare(a.environment, b.environment), cmp.Compare(a.server, b.server), cmp.Compare(a.service, b.service), cmp.Compare(a.name, b.name))
}

// observe spreads a flow's calls evenly from its first to its last.
func (l load) observe(f *reading.Flow, use reading.Use, limit int) {
	key := user{f.Entry().Environment, use.Server, use.Service, use.Name}
	if l[key] == nil {
		last := func(u user) int64 { return l[u][len(l[u])-1].at }
		normal.MakeRoom(l, limit, func(a, b user) int { return cmp.Or(cmp.Compare(last(a), last(b)), compareUsers(a, b)) })
	}
	first, grains := use.From/loadGrain, min(max(use.To/loadGrain-use.From/loadGrain+1, 1), maxAge/loadGrain)
	calls, points := use.Calls*f.Weight, l[key]
	for grain := range grains {
		at := (first + grain) * loadGrain
		i, found := slices.BinarySearchFunc(points, at, func(p point, at int64) int { return cmp.Compare(p.at, at) })
		if !found {
			points = slices.Insert(points, i, point{at: at})
		}
		points[i].sum += calls*(grain+1)/grains - calls*grain/grains
	}
	newest := points[len(points)-1].at
	l[key] = slices.DeleteFunc(points, func(p point) bool { return p.at < newest-loadMemory })
}

// callsIn returns how many calls some points have from one time to another.
func callsIn(points []point, from, to int64) (calls float64) {
	for _, p := range points {
		if from <= p.at && p.at < to {
			calls += float64(p.sum)
		}
	}
	return calls
}

// rise is a user whose calls a second grew at an onset.
type rise struct {
	user
	before, after float64
	at            int64
}

// rises returns the users that at least doubled their calls to a server at an alarm's onset,
// and so added much to what it had. Watched is since when the detector has seen traffic.
func (l load) rises(server string, a *alarm, watched int64) (rises []rise) {
	onset := a.onset / loadGrain * loadGrain
	end := min(a.latest, a.onset+loadBaseline)/loadGrain*loadGrain + loadGrain
	// The load may have begun a little before it hurt.
	from, until := max(onset-loadBaseline, watched), onset-loadGrain
	if server == "" || until-from < minute || onset < a.judgedAt-(loadMemory-loadBaseline) {
		return nil
	}
	perSecond := func(points []point, from, to int64) float64 {
		return callsIn(points, from, to) * float64(second) / float64(to-from)
	}
	var users []user
	for u := range l {
		if u.environment == a.Environment && u.server == server {
			users = append(users, u)
		}
	}
	slices.SortFunc(users, compareUsers)
	var total float64
	for _, u := range users {
		total += perSecond(l[u], from, until)
	}
	for _, u := range users {
		r := rise{user: u, before: perSecond(l[u], from, until), after: perSecond(l[u], onset, end), at: a.onset}
		var busiest float64 // traffic comes in bursts, and one like the last is no news
		for at := from; at < until; at += minute {
			busiest = max(busiest, perSecond(l[u], at, at+minute))
		}
		atOnset := perSecond(l[u], until, min(end, onset+together)) > r.before
		if atOnset && r.after >= normal.Slack*busiest && r.after-r.before >= smallPart*total && callsIn(l[u], onset, end) >= normal.Enough {
			rises = append(rises, r)
		}
	}
	return rises
}
