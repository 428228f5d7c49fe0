package trafficreport

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/spanloom/spanloom/internal/route/traffic"
)

// maxModels is the most that are listed. Any more are counted under [traffic.Other].
const maxModels = 500

// Models is what every served model did in a period.
type Models struct {
	Period
	// Models has the one with the most tokens first.
	Models []*Model `json:"models"`
}

// Model is the one that answered, or for a call with no answer the one that was asked for.
type Model struct {
	Name string `json:"model"`
	Usage
	// Services has those that recorded its calls: callers, and the model's own servers.
	Services []ModelUser  `json:"services"`
	Series   *TokenSeries `json:"series,omitempty"`
}

// ModelUser is one service's account of a model.
type ModelUser struct {
	Service     string `json:"service"`
	Environment string `json:"environment,omitempty"`
	// Serves is set if it answered the calls, and did not make them.
	Serves bool `json:"serves"`
	Usage
}

// Usage is the calls to a model.
type Usage struct {
	Calls        int64 `json:"calls"`
	Failed       int64 `json:"failed"`
	InputTokens  int64 `json:"input_tokens"`
	OutputTokens int64 `json:"output_tokens"`
	// CallsWithoutTokens succeeded and gave no count, so the tokens lack theirs.
	CallsWithoutTokens int64 `json:"calls_without_tokens"`
	// Truncated counts the answers that were cut at their limit.
	Truncated  int64      `json:"truncated"`
	Latency    *Quantiles `json:"latency_ms"`
	FirstToken *Quantiles `json:"time_to_first_token_ms"`
	// PerToken is the time after the first token over the further tokens, or else the whole call over all.
	PerToken *Quantiles `json:"time_per_token_ms"`
	LastSeen time.Time  `json:"last_seen"`
	// Estimated is set when the counts are scaled up from a sample, or are the larger of the callers' and the servers'.
	Estimated bool `json:"estimated"`
}

// TokenSeries is a model's tokens over time, in and out together.
type TokenSeries struct {
	Tokens []int64 `json:"tokens"`
}

// Models reports on the models.
func (r *Reporter) Models(ctx context.Context, q Query, now time.Time) (report Models, err error) {
	period, err := q.period(24*time.Hour, now)
	if err != nil {
		return report, err
	}
	wanted := func(key traffic.Key) bool {
		return q.selects(key) && (key.Kind == traffic.ModelClient || key.Kind == traffic.ModelServer)
	}
	sums := modelSums{period: periodOf(period, now), series: map[string]*sidedSeries{}}
	err = r.run(ctx, sums.size, func(ctx context.Context, source Source) error {
		hasOlder, err := source.Scan(ctx, period, wanted, sums.add)
		if err != nil {
			return err
		}
		sums.period.noteStart(firstIn(&sums.rows), hasOlder)
		report = sums.report()
		return nil
	})
	return report, err
}

type modelSums struct {
	period Period
	rows   traffic.Table // not divided by time or version
	series map[string]*sidedSeries
}

// sidedSeries has a model's tokens as its callers counted them, and as its servers did.
type sidedSeries struct{ clients, servers []int64 }

func (s *modelSums) size() int {
	const seriesOfModel = 2
	totals := len(s.series)
	return (s.rows.Len()+totals)*modelRowBytes + len(s.series)*seriesOfModel*(maxPoints+1)*pointBytes
}

func (s *modelSums) add(key traffic.Key, f *traffic.Figures) {
	if s.series[traffic.ModelLabel(key)] == nil && len(s.series) >= maxModels {
		key.Name = traffic.Other
	}
	s.rows.Row(undivided(key)).Add(f)
	name := traffic.ModelLabel(key)
	if s.series[name] == nil {
		s.series[name] = &sidedSeries{make([]int64, s.period.points()), make([]int64, s.period.points())}
	}
	tokens := s.series[name].clients
	if key.Kind == traffic.ModelServer {
		tokens = s.series[name].servers
	}
	tokens[s.period.pointOf(key)] += f.InputTokens + f.OutputTokens
}

func (s *modelSums) report() Models {
	totals, users := map[string]*traffic.Model{}, map[string][]ModelUser{}
	for key, f := range s.rows.All() {
		name := traffic.ModelLabel(key)
		if totals[name] == nil {
			totals[name] = new(traffic.Model)
		}
		totals[name].Add(key.Kind, f)
		user := ModelUser{Service: key.Service, Environment: key.Environment, Serves: key.Kind == traffic.ModelServer, Usage: usageOf(f)}
		users[name] = append(users[name], user)
	}
	report := Models{Period: s.period, Models: []*Model{}}
	for name, sides := range totals {
		model := &Model{Name: name, Usage: usageOf(new(sides.Total())), Services: users[name], Series: s.series[name].larger()}
		model.Estimated = model.Estimated || sides.TwoSided()
		slices.SortFunc(model.Services, func(a, b ModelUser) int {
			return cmp.Or(mostTokensFirst(a.Usage, b.Usage), cmp.Compare(a.Service, b.Service), cmp.Compare(a.Environment, b.Environment))
		})
		report.Models = append(report.Models, model)
	}
	slices.SortFunc(report.Models, func(a, b *Model) int { return cmp.Or(mostTokensFirst(a.Usage, b.Usage), cmp.Compare(a.Name, b.Name)) })
	return report
}

func (s *sidedSeries) larger() *TokenSeries {
	if s == nil { // the table has put the model under traffic.Other
		return nil
	}
	for i := range s.clients {
		s.clients[i] = max(s.clients[i], s.servers[i])
	}
	return &TokenSeries{Tokens: s.clients}
}

func mostTokensFirst(a, b Usage) int {
	return cmp.Compare(b.InputTokens+b.OutputTokens, a.InputTokens+a.OutputTokens)
}

func usageOf(f *traffic.Figures) Usage {
	return Usage{
		Calls: f.Count, Failed: f.Failed, InputTokens: f.InputTokens, OutputTokens: f.OutputTokens,
		CallsWithoutTokens: f.Uncounted, Truncated: f.Truncated,
		Latency: quantilesOf(&f.Latency), FirstToken: quantilesOf(&f.FirstToken), PerToken: quantilesOf(&f.PerToken),
		LastSeen: timeOf(f.Last), Estimated: f.Sampled(),
	}
}
