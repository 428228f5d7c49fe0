package trafficreport

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spanloom/spanloom/internal/output/trafficlog"
	"github.com/spanloom/spanloom/internal/route/traffic"
)

// Services is what every service did in a period.
type Services struct {
	Period
	// Normal is the time before the period that each row's normal is taken from.
	Normal Period `json:"normal"`
	// Services has the busiest first. One that was seen only in the time of normal is there, with no requests.
	Services []*Service `json:"services"`
}

// Service is one service in one environment.
type Service struct {
	Name        string `json:"service"`
	Environment string `json:"environment,omitempty"`
	Activity
	Spans int64 `json:"spans"`
	// Versions has the latest first.
	Versions    []Version    `json:"versions"`
	Entrypoints []Entrypoint `json:"entrypoints,omitempty"`
	Series      *Series      `json:"series,omitempty"`
}

// Entrypoint is the requests of one name.
type Entrypoint struct {
	Name string `json:"name"`
	Activity
}

// Activity is the requests of a service or an entrypoint, against normal.
type Activity struct {
	Requests
	// Normal is absent if it was not seen in the time before.
	Normal   *Requests `json:"normal,omitempty"`
	LastSeen time.Time `json:"last_seen"`
	// Estimated is set when the counts are scaled up from spans that were sampled before they arrived.
	Estimated bool `json:"estimated"`
}

// Requests is how many were served, and how.
type Requests struct {
	Count   int64      `json:"requests"`
	Rate    float64    `json:"rate"` // a second
	Failed  int64      `json:"failed"`
	Latency *Quantiles `json:"latency_ms"`
}

// Series is a service's requests over time. A mean of 0 is none.
type Series struct {
	Requests []int64   `json:"requests"`
	Failed   []int64   `json:"failed"`
	MeanMS   []float64 `json:"mean_ms"`

	timed []int64
}

// serviceSums adds up the rows of a period, and of the time before it.
type serviceSums struct {
	period, normal  Period
	current, before traffic.Table // not divided by time or version
	lastBefore      map[*traffic.Figures]int64
	series          map[*traffic.Figures]*Series
	versions        map[*traffic.Figures]*versions
}

// Services reports on the services. Unless entrypoints is set it leaves those out, which is quicker.
func (r *Reporter) Services(ctx context.Context, q Query, entrypoints bool, now time.Time) (report Services, err error) {
	period, err := q.period(time.Hour, now)
	if err != nil {
		return report, err
	}
	wanted := func(key traffic.Key) bool {
		return q.selects(key) && (key.Kind == traffic.Service || key.Kind == traffic.Entrypoint && entrypoints)
	}
	sums := newServiceSums(period, now)
	err = r.run(ctx, sums.size, func(ctx context.Context, source Source) error {
		if err := sums.read(ctx, source, period, wanted); err != nil {
			return err
		}
		report = sums.report()
		return nil
	})
	return report, err
}

func newServiceSums(period trafficlog.Period, now time.Time) *serviceSums {
	before := period.Before()
	return &serviceSums{
		period: periodOf(period, now), normal: Period{From: before.From.UTC(), To: before.To.UTC()},
		lastBefore: map[*traffic.Figures]int64{}, series: map[*traffic.Figures]*Series{}, versions: map[*traffic.Figures]*versions{},
	}
}

func (s *serviceSums) size() int {
	const seriesOfService = 4
	rows := s.current.Len() + s.before.Len()
	return rows*(rowBytes+histogramBytes) + len(s.series)*seriesOfService*(maxPoints+1)*pointBytes
}

func (s *serviceSums) read(ctx context.Context, source Source, period trafficlog.Period, wanted func(traffic.Key) bool) error {
	// Normal may end a little before the period begins, and a service may have been last seen in between.
	earlier := period.Before()
	earlier.To = period.From
	// A scan reads all that was written after its start. So where the steps are the same, one does for both.
	oneScan := earlier.Step == period.Step
	if oneScan {
		earlier.To = period.To
	}
	hasOlder, err := source.Scan(ctx, earlier, wanted, s.addEither)
	if err == nil && !oneScan {
		_, err = source.Scan(ctx, period, wanted, s.add)
	}
	s.period.noteStart(firstIn(&s.current), hasOlder || len(s.lastBefore) > 0)
	s.normal.noteStart(firstIn(&s.before), hasOlder)
	return err
}

func (s *serviceSums) addEither(key traffic.Key, f *traffic.Figures) {
	if key.Time < s.period.From.UnixMilli() {
		s.addEarlier(key, f)
	} else {
		s.add(key, f)
	}
}

func undivided(key traffic.Key) traffic.Key {
	key.Time, key.Version = 0, ""
	return key
}

func (s *serviceSums) add(key traffic.Key, f *traffic.Figures) {
	row := s.current.Row(undivided(key))
	row.Add(f)
	if key.Kind != traffic.Service {
		return
	}
	if s.series[row] == nil {
		n := s.period.points()
		s.series[row] = &Series{Requests: make([]int64, n), Failed: make([]int64, n), MeanMS: make([]float64, n), timed: make([]int64, n)}
		s.versions[row] = new(versions)
	}
	series, point := s.series[row], s.period.pointOf(key)
	series.Requests[point] += f.Count
	series.Failed[point] += f.Failed
	series.MeanMS[point] += f.Latency.Milliseconds() // a sum, until it is finished
	series.timed[point] += f.Latency.Count()
	s.versions[row].note(key, f)
}

func (s *serviceSums) addEarlier(key traffic.Key, f *traffic.Figures) {
	row := s.current.Row(undivided(key)) // so that one which has gone silent is listed
	s.lastBefore[row] = max(s.lastBefore[row], f.Last)
	if key.Time < s.normal.To.UnixMilli() {
		s.before.Row(undivided(key)).Add(f)
	}
}

// finished turns the sums of latency into means. A service with no spans in the period has a nil series.
func (s *Series) finished() *Series {
	if s == nil {
		return nil
	}
	for i := range s.timed {
		s.MeanMS[i] = rounded(s.MeanMS[i] / float64(max(s.timed[i], 1)))
	}
	return s
}

func firstIn(table *traffic.Table) (first int64) {
	for _, f := range table.All() {
		first = earliest(first, f.First)
	}
	return first
}

func (s *serviceSums) report() Services {
	report := Services{Period: s.period, Normal: s.normal, Services: []*Service{}}
	entrypoints := map[traffic.Origin][]Entrypoint{}
	for key, f := range s.current.All() {
		if key.Kind == traffic.Entrypoint {
			entrypoints[key.Origin] = append(entrypoints[key.Origin], Entrypoint{Name: key.Name, Activity: s.activity(key, f)})
		}
	}
	for key, f := range s.current.All() {
		if key.Kind != traffic.Service {
			continue
		}
		own := entrypoints[key.Origin]
		slices.SortFunc(own, func(a, b Entrypoint) int { return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name)) })
		report.Services = append(report.Services, &Service{
			Name: key.Service, Environment: key.Environment, Activity: s.activity(key, f), Spans: f.Spans,
			Versions: s.versions[f].latestFirst(), Entrypoints: own, Series: s.series[f].finished(),
		})
	}
	slices.SortFunc(report.Services, func(a, b *Service) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Environment, b.Environment))
	})
	return report
}

func (s *serviceSums) activity(key traffic.Key, f *traffic.Figures) Activity {
	a := Activity{Requests: requestsOf(f, s.period), LastSeen: timeOf(cmp.Or(f.Last, s.lastBefore[f])), Estimated: f.Sampled()}
	if before := s.before.Find(key); before != nil {
		a.Normal = new(requestsOf(before, s.normal))
	}
	return a
}

func requestsOf(f *traffic.Figures, p Period) Requests {
	return Requests{Count: f.Count, Rate: rounded(float64(f.Count) / p.seconds()), Failed: f.Failed, Latency: quantilesOf(&f.Latency)}
}
