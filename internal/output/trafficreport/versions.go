package trafficreport

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/spanloom/spanloom/internal/output/compare"
	"github.com/spanloom/spanloom/internal/route/traffic"
)

const (
	maxVersions = 8 // of one service; those that were seen last
	// versionsPeriod is long, so that a page about the last hour still finds the release of some days ago.
	versionsPeriod = 7 * 24 * time.Hour
)

// Version is one that a service ran.
type Version struct {
	Name      string    `json:"version"`
	FirstSeen time.Time `json:"first_seen"`
	LastSeen  time.Time `json:"last_seen"`
	Requests  int64     `json:"requests"`
}

// VersionComparison holds the two versions of a service that were seen last against each other.
type VersionComparison struct {
	Period
	// Before is the one that was seen first. Both are null, and there are no rows, unless there were two.
	Before *Version `json:"before"`
	After  *Version `json:"after"`
	compare.Result
}

// versions holds those of one service that were seen last.
type versions struct{ held []*versionSums }

type versionSums struct {
	name                  string
	first, last, requests int64
	rows                  traffic.Table // only for a comparison
}

// note takes in a row of any kind, and returns its version's sums. It returns nil for spans that name no version.
func (v *versions) note(key traffic.Key, f *traffic.Figures) *versionSums {
	name := key.Version
	if name == "" || name == traffic.Other {
		return nil
	}
	i := slices.IndexFunc(v.held, func(sums *versionSums) bool { return sums.name == name })
	if i < 0 {
		v.sort()
		i = min(len(v.held), maxVersions-1)
		v.held = append(v.held[:i], &versionSums{name: name})
	}
	sums := v.held[i]
	sums.first, sums.last = earliest(sums.first, f.First), max(sums.last, f.Last)
	if key.Kind == traffic.Service {
		sums.requests += f.Count
	}
	return sums
}

func (v *versions) size() (bytes int) {
	for _, sums := range v.held {
		bytes += sums.rows.Len() * modelRowBytes // the largest kind
	}
	return bytes
}

func (v *versions) sort() {
	slices.SortFunc(v.held, func(a, b *versionSums) int {
		return cmp.Or(cmp.Compare(b.last, a.last), cmp.Compare(b.first, a.first), cmp.Compare(b.name, a.name))
	})
}

func (v *versions) latestFirst() []Version {
	list := []Version{}
	if v != nil {
		v.sort()
		for _, sums := range v.held {
			list = append(list, sums.version())
		}
	}
	return list
}

func (s *versionSums) version() Version {
	return Version{Name: s.name, FirstSeen: timeOf(s.first), LastSeen: timeOf(s.last), Requests: s.requests}
}

// CompareVersions reports on the query's service. By default it looks back a week.
func (r *Reporter) CompareVersions(ctx context.Context, q Query, now time.Time) (VersionComparison, error) {
	if q.Service == "" {
		return VersionComparison{}, QueryError{errors.New("service must name the one whose versions are compared")}
	}
	period, err := q.period(versionsPeriod, now)
	if err != nil {
		return VersionComparison{}, err
	}
	var seen versions
	add := func(key traffic.Key, f *traffic.Figures) {
		sums := seen.note(key, f)
		if sums == nil {
			return
		}
		key.Environment = ""
		sums.rows.Row(undivided(key)).Add(f)
	}
	err = r.run(ctx, seen.size, func(ctx context.Context, source Source) error {
		_, err := source.Scan(ctx, period, q.selects, add)
		return err
	})
	report := VersionComparison{Period: periodOf(period, now), Result: compare.Result{Rows: []compare.Row{}}}
	report.StepMS = 0
	if err != nil || len(seen.held) < 2 {
		return report, err
	}
	seen.sort()
	before, after := seen.held[1], seen.held[0]
	if after.first < before.first { // it was rolled back, or the two run side by side
		before, after = after, before
	}
	report.Before, report.After = new(before.version()), new(after.version())
	report.Result = compare.Tables(&before.rows, &after.rows)
	return report, nil
}
