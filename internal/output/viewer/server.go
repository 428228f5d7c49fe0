package viewer

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/kafka"
	"github.com/spanloom/spanloom/internal/output/history"
	"github.com/spanloom/spanloom/internal/output/subscribe"
	"github.com/spanloom/spanloom/internal/output/trafficreport"
)

// Patience is how long the viewer's first request after a pause should wait for history to be read.
// It is well below the time after which the page says that the server does not answer.
const Patience = 2 * time.Second

const (
	listedIncidents = 100
	maxIncidents    = 1000
)

// A refusal is a fault of the request, which is answered in its own words.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string { return r.text }

// Options is what the viewer shows.
type Options struct {
	History history.Source
	Traffic *trafficreport.Reporter
	Recall  Recall
}

// Recall says how to get a flow that no policy kept.
type Recall struct {
	// HoldMS is how long a flow is held after its last span.
	HoldMS int64 `json:"hold_ms"`
	// Command lacks only the trace id.
	Command string `json:"command"`
}

type api struct {
	history.Source
	traffic *trafficreport.Reporter
	recall  Recall

	trafficAnswers *semaphore.Weighted
}

// New returns the page and its JSON API, which must stand behind a [Guard].
func New(o Options) http.Handler {
	a := api{Source: o.History, traffic: o.Traffic, recall: o.Recall, trafficAnswers: semaphore.NewWeighted(maxTrafficAnswers)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", servePage)
	for path, handler := range map[string]http.HandlerFunc{
		"/flows":              servePage,
		"/flows/{id}":         servePage,
		"/incidents":          servePage,
		"/incidents/{id}":     servePage,
		"/services":           servePage,
		"/models":             servePage,
		"/api/services":       a.serveTraffic(a.services),
		"/api/versions":       a.serveTraffic(a.versions),
		"/api/models":         a.serveTraffic(a.models),
		"/api/flows":          a.search(a.flows),
		"/api/flows/{id}":     serveJSON(a.packet),
		"/api/causes":         a.search(causes),
		"/api/incidents":      serveJSON(a.incidents),
		"/api/incidents/{id}": serveJSON(a.incident),
	} {
		mux.Handle("GET "+path, handler)
		mux.Handle("GET "+path+"/{$}", handler) // a redirect would not know the path that a proxy adds
	}
	return mux
}

// The handlers drop the errors of writing an answer: they mean that the caller has gone.

func servePage(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	fmt.Fprint(w, thePage().head, thePage().tail)
}

func serveJSON(answer func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		value, err := answer(r)
		if err != nil {
			refuse(w, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		if p, ok := value.(*evidence.Packet); ok {
			_ = evidence.Write(w, p)
		} else {
			_ = json.NewEncoder(w).Encode(value)
		}
	}
}

func refuse(w http.ResponseWriter, err error) {
	refused := explain(err)
	http.Error(w, refused.text, refused.status)
}

func explain(err error) (refused refusal) {
	switch {
	case errors.As(err, &refused):
		return refused
	case errors.Is(err, subscribe.ErrNotFound):
		return refusal{http.StatusNotFound, "No packet on the evidence topic has this trace. It may still be in its window, or past the topic's retention. " +
			"If no policy kept it, spanloom recall publishes it for as long as it is held."}
	case errors.Is(err, history.ErrSearchLimit):
		return refusal{http.StatusGatewayTimeout, fmt.Sprintf("No packet with this trace was read in %s of searching the evidence topic. "+
			"spanloom tail --from-start reads all of it.", history.SearchTimeout)}
	}
	return refusal{http.StatusBadGateway, "Kafka: " + kafka.Explain(err).Error()}
}

// search returns a handler that puts the request's query to the index. The errors of ask are faults in the query.
func (a api) search(ask func(*history.Index, history.Query, history.Status) (any, error)) http.HandlerFunc {
	return serveJSON(func(r *http.Request) (any, error) {
		query, err := parseQuery(r.URL.Query())
		if err != nil {
			return nil, err
		}
		index, status, err := a.Flows(r.Context())
		if err != nil {
			return nil, err
		}
		answer, err := ask(index, query, status)
		if err != nil {
			return nil, refusal{http.StatusBadRequest, err.Error()}
		}
		return answer, nil
	})
}

func (a api) flows(index *history.Index, query history.Query, status history.Status) (any, error) {
	listing, err := index.List(query, time.Now())
	return struct {
		history.Listing
		Status history.Status `json:"status"`
		Recall Recall         `json:"recall"`
	}{listing, status, a.recall}, err
}

func causes(index *history.Index, query history.Query, status history.Status) (any, error) {
	grouped, err := index.Causes(query, time.Now())
	return struct {
		history.Causes
		Status history.Status `json:"status"`
	}{grouped, status}, err
}

func (a api) packet(r *http.Request) (any, error) {
	traceID, ok := subscribe.ParseTraceID(r.PathValue("id"))
	if !ok {
		return nil, refusal{http.StatusBadRequest, "A trace id is up to 32 hex digits."}
	}
	segment, err := wholeNumber(r.URL.Query(), "segment", subscribe.AnySegment)
	if err != nil {
		return nil, err
	}
	return a.Packet(r.Context(), traceID, segment)
}

func (a api) incidents(r *http.Request) (any, error) {
	limit, err := wholeNumber(r.URL.Query(), "limit", listedIncidents)
	if err != nil {
		return nil, err
	}
	incidents, status, err := a.Incidents(r.Context())
	if err != nil {
		return nil, err
	}
	return struct {
		history.IncidentList
		Status history.Status `json:"status"`
	}{incidents.List(int(min(limit, maxIncidents))), status}, nil
}

func (a api) incident(r *http.Request) (any, error) {
	incident, err := a.Incident(r.Context(), strings.ToLower(r.PathValue("id")))
	if errors.Is(err, history.ErrNoIncident) {
		return nil, refusal{http.StatusNotFound, "No incident that has been read has this id. It may be past the topic's retention."}
	}
	return incident, err
}

func parseQuery(v url.Values) (history.Query, error) {
	const minutesInDay = 24 * 60
	limit, err := wholeNumber(v, "limit", 0)
	offset, offsetErr := strconv.Atoi(v.Get("utc_offset"))
	if v.Has("utc_offset") && (offsetErr != nil || max(offset, -offset) > minutesInDay) {
		err = refusal{http.StatusBadRequest, "utc_offset is the reader's time zone, in minutes east of UTC."}
	}
	return history.Query{
		Text: v.Get("q"), Service: v.Get("service"), Reason: v.Get("reason"), Finding: v.Get("finding"), Gap: v.Get("gap"),
		Cause: v.Get("cause"), Group: v.Get("group"), Version: v.Get("version"), Since: v.Get("since"), Until: v.Get("until"),
		Sort: v.Get("sort"), Order: v.Get("order"), Cursor: v.Get("cursor"), Limit: int(min(limit, history.MaxRows)),
		Zone: time.FixedZone("", offset*60),
	}, err
}

func wholeNumber(v url.Values, name string, otherwise int64) (int64, error) {
	if v.Get(name) == "" {
		return otherwise, nil
	}
	n, err := strconv.ParseUint(v.Get(name), 10, 63)
	if err != nil {
		return 0, refusal{http.StatusBadRequest, fmt.Sprintf("A %s is a whole number.", name)}
	}
	return int64(n), nil
}
