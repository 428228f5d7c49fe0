package detect

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/incident/internal/reading"
)

const (
	maxCandidateChanges = 16
	maxChanges          = 8
)

// change is a release that some of an alarm's requests have met.
type change struct {
	reading.Version
	arrival
	// met counts the affected requests since, and those of them that had it, until a handful have.
	met fraction
	// claimed says that it is the release of another incident's suspect.
	claimed bool
}

// noteVersions follows the releases that an affected flow has met, and the last healthy ones had not.
func (a *alarm) noteVersions(f *reading.Flow, known releases) {
	for _, v := range f.Versions {
		came := known.arrivalOf(a.Environment, v)
		followed := slices.ContainsFunc(a.changes, func(c change) bool { return c.Same(v) })
		if came.at > 0 && came.at >= a.earliest && came.seenBefore < a.earliest-together && !followed && len(a.changes) < maxCandidateChanges {
			a.changes = append(a.changes, change{Version: v, arrival: came})
		}
	}
	for i := range a.changes {
		c := &a.changes[i]
		// A request that names no version, as a failed call does, has not changed.
		named := slices.ContainsFunc(f.Versions, func(v reading.Version) bool { return v.Kind == c.Kind && v.Name == c.Name && v.At >= c.at })
		if named && (c.met.shown < handful || !c.isShared()) {
			c.met.count(slices.ContainsFunc(f.Versions, c.Same))
		}
	}
}

func (c *change) isShared() bool { return c.met.shown > 0 && 2*c.met.shown >= c.met.all }

// isOf reports whether the release is that of a suspect's service or model.
func (c *change) isOf(service, peer string) bool {
	if c.Kind == evidence.VersionModel {
		return c.Name == peer
	}
	return c.Service == service
}

// markClaimedChanges leaves a release to the incident whose suspect it is.
func (d *Detector) markClaimedChanges(in *incident, a *alarm) {
	for i := range a.changes {
		c := &a.changes[i]
		met := func(b *alarm) bool {
			return slices.ContainsFunc(b.changes, func(theirs change) bool { return theirs.Same(c.Version) })
		}
		claims := func(other *incident) bool {
			return other != in && other.environment == in.environment && c.isOf(other.service, other.peer) && slices.ContainsFunc(other.alarms, met)
		}
		c.claimed = !c.isOf(in.service, in.peer) && (c.claimed || slices.ContainsFunc(d.incidents, claims))
	}
}

// noteRises follows who else began to use what the first suspect waits for.
func (d *Detector) noteRises(in *incident, lead *alarm) {
	if lead.Kind() == evidence.SuspectChanged || lead.Traced {
		return
	}
	server := cmp.Or(lead.Server, in.service) // a model's server that is traced goes by its service
	if rises := slices.Concat(d.load.rises(server, lead, d.began), d.load.rises(lead.device, lead, d.began)); len(rises) > 0 {
		in.rises = rises[:min(len(rises), maxChanges)]
	}
}

// namedChanges returns what the affected requests have and the last healthy ones lacked.
// Those of the onset come first, and among them those of the first suspect.
func (in *incident) namedChanges(lead *alarm) []evidence.Change {
	var releases []change
	for _, c := range lead.changes {
		if c.isShared() && !c.claimed {
			releases = append(releases, c)
		}
	}
	later := func(c *change) bool { return c.at > lead.onset+together }
	slices.SortStableFunc(releases, func(a, b change) int {
		return cmp.Or(reading.CompareBools(later(&a), later(&b)),
			reading.CompareBools(b.isOf(in.service, in.peer), a.isOf(in.service, in.peer)), cmp.Compare(a.at, b.at))
	})
	changes := []evidence.Change{}
	for _, c := range releases {
		changes = append(changes, evidence.Change{Kind: c.Kind, Name: c.Name, Service: c.Service, From: c.from, To: c.Number, At: moment(c.at)})
	}
	for _, r := range in.rises {
		changes = append(changes, evidence.Change{
			Kind: evidence.ChangeLoad, Name: r.name, Service: r.service, From: rateText(r.before) + "/s", To: rateText(r.after) + "/s", At: moment(r.at),
		})
	}
	return changes[:min(len(changes), maxChanges)]
}

// rateText writes a rate to two digits.
func rateText(perSecond float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(perSecond, 'g', 2, 64), 64)
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
