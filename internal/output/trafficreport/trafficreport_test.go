package trafficreport

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/spanloom/spanloom/internal/output/trafficlog"
	"github.com/spanloom/spanloom/internal/route/traffic"
)

var now = time.Date(2026, 3, 1, 12, 5, 0, 0, time.UTC)

type row struct {
	key     traffic.Key
	figures traffic.Figures
}

// rows is a [Source] in memory.
type rows []row

func (all rows) Scan(_ context.Context, p trafficlog.Period, wanted func(traffic.Key) bool, visit func(traffic.Key, *traffic.Figures)) (hasOlder bool, _ error) {
	for _, r := range all {
		hasOlder = hasOlder || r.key.Time < p.From.UnixMilli()
		if r.key.Time >= p.From.UnixMilli() && r.key.Time < p.To.UnixMilli() && wanted(r.key) {
			visit(r.key, &r.figures)
		}
	}
	return hasOlder, nil
}

// add puts in a row for each minute from one time ago until another.
func (all *rows) add(from, until time.Duration, key traffic.Key, f traffic.Figures, latency time.Duration) {
	if f.Seen == 0 {
		f.Seen = f.Count
	}
	f.Latency.Add(latency, f.Count)
	for ago := from; ago > until; ago -= time.Minute {
		key.Time = now.Add(-ago).UnixMilli()
		f.First, f.Last = key.Time, key.Time+30_000
		*all = append(*all, row{key, f})
	}
}

func service(name, version string) traffic.Key {
	return traffic.Key{Origin: traffic.Origin{Service: name, Version: version}}
}

func named(kind traffic.Kind, service, name string) traffic.Key {
	return traffic.Key{Origin: traffic.Origin{Service: service}, Kind: kind, Name: name}
}

func expect(t *testing.T, report any, err error, picks map[string]string) {
	t.Helper()
	data, jsonErr := json.Marshal(report)
	if err := errors.Join(err, jsonErr); err != nil {
		t.Fatal(err)
	}
	for pick, want := range picks {
		if got := gjson.GetBytes(data, pick).Raw; got != want {
			t.Errorf("%s is %s, want %s", pick, got, want)
		}
	}
}

func TestServices(t *testing.T) {
	var all rows
	all.add(9*time.Hour, time.Hour, service("shop", "1"), traffic.Figures{Count: 60}, 100*time.Millisecond)
	all.add(time.Hour, 0, service("shop", "2"), traffic.Figures{Count: 120, Failed: 6}, 400*time.Millisecond)
	all.add(time.Hour, 0, named(traffic.Entrypoint, "shop", "GET /"), traffic.Figures{Count: 120, Seen: 12}, 400*time.Millisecond)
	all.add(9*time.Hour, 62*time.Minute, service("dead", ""), traffic.Figures{Count: 6}, time.Millisecond)
	report, err := New(all, nil).Services(t.Context(), Query{}, true, now)
	expect(t, report, err, map[string]string{
		"[from,to,counted_from,normal.from,normal.to]":                       `["2026-03-01T11:05:00Z","2026-03-01T12:05:00Z","2026-03-01T07:00:00Z","2026-03-01T11:00:00Z"]`,
		"services.#.[service,requests,rate,failed,latency_ms.median]":        `[["shop",7200,2,360,401],["dead",0,0,0]]`,
		"services.#.[normal.rate,normal.latency_ms.median,last_seen]":        `[[1,100,"2026-03-01T12:04:30Z"],[0.1,1.01,"2026-03-01T11:02:30Z"]]`,
		"services.0.[versions.#.version,series.requests.0,series.mean_ms.0]": `[["2"],120,400]`,
		"services.0.entrypoints.#.[name,estimated]":                          `[["GET /",true]]`,
	})

	all.add(50*time.Hour, 49*time.Hour, service("shop", "1"), traffic.Figures{Count: 60}, 50*time.Millisecond)
	report, err = New(all, nil).Services(t.Context(), Query{Since: "48h"}, false, now)
	expect(t, report, err, map[string]string{
		"[step_ms,services.0.requests,services.0.normal.requests,services.0.entrypoints]": `[3600000,36000,3600]`,
	})
}

func TestARateIsTakenFromWhenCountingBegan(t *testing.T) {
	var all rows
	all.add(10*time.Minute, 0, service("shop", "1"), traffic.Figures{Count: 60}, time.Millisecond)
	report, err := New(all, nil).Services(t.Context(), Query{Since: "168h"}, true, now)
	expect(t, report, err, map[string]string{"[counted_from,services.0.rate,services.0.normal]": `["2026-03-01T11:55:00Z",1]`})

	all.add(48*time.Hour, 47*time.Hour, service("shop", "1"), traffic.Figures{Count: 60}, time.Millisecond)
	report, err = New(all, nil).Services(t.Context(), Query{}, true, now)
	expect(t, report, err, map[string]string{"[counted_from,services.0.rate]": `[0.167]`})
}

func TestTheLastTwoOfManyVersionsAreCompared(t *testing.T) {
	var all rows
	for n := range 30 {
		from := time.Duration(40-n) * time.Hour
		all.add(from, from-time.Hour, service("shop", fmt.Sprint("1.", n)), traffic.Figures{Count: 10, Calls: 40}, 100*time.Millisecond)
	}
	all.add(10*time.Hour, 9*time.Hour, service("shop", "2.0"), traffic.Figures{Count: 10, Calls: 240}, 100*time.Millisecond)
	all.add(9*time.Hour, 0, service("shop", "1.29"), traffic.Figures{Count: 10, Calls: 40}, 100*time.Millisecond) // a rollback
	report, err := New(all, nil).CompareVersions(t.Context(), Query{Service: "shop"}, now)
	expect(t, report, err, map[string]string{
		"[before.version,before.requests,after.version]":        `["1.29",6000,"2.0"]`,
		"rows.0.measures.#(differs==true)#.[name,before,after]": `[["calls",4,24]]`,
	})
}

func TestACallThatBothSidesRecordCountsOnce(t *testing.T) {
	var all rows
	call := traffic.Figures{Count: 1, InputTokens: 100, OutputTokens: 10}
	all.add(10*time.Minute, 0, named(traffic.ModelClient, "chat", "large"), call, time.Second)
	all.add(5*time.Minute, 0, named(traffic.ModelClient, "batch", "large"), call, time.Second)
	all.add(5*time.Minute, 0, named(traffic.ModelClient, "chat", "small"), traffic.Figures{Count: 1, Uncounted: 1}, time.Second)
	call.FirstToken.Add(200*time.Millisecond, 1)
	all.add(10*time.Minute, 0, named(traffic.ModelServer, "vllm", "large"), call, time.Second)
	report, err := New(all, nil).Models(t.Context(), Query{}, now)
	expect(t, report, err, map[string]string{
		"models.#.[model,calls,input_tokens,output_tokens,calls_without_tokens,estimated]": `[["large",15,1500,150,0,true],["small",5,0,0,5,false]]`,
		"models.0.[time_to_first_token_ms.median,services.#.serves]":                       `[201,[false,true,false]]`,
	})
}

func TestAPeriodThatCannotBeIsRefused(t *testing.T) {
	for _, q := range []Query{{Since: "noon"}, {Since: "1h", Until: "2h"}, {Since: "2027-01-01T00:00:00Z"}} {
		if _, err := New(rows{}, nil).Models(t.Context(), q, now); !errors.As(err, new(QueryError)) {
			t.Errorf("%+v gives %v", q, err)
		}
	}
	report, err := New(rows{}, nil).Models(t.Context(), Query{Since: "0001-01-01T00:00:00Z"}, now)
	if err != nil || report.points() > maxPoints+1 {
		t.Errorf("all time has %d points; error %v", report.points(), err)
	}
}
