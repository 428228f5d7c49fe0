package viewer

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/spanloom/spanloom/internal/output/trafficreport"
)

const (
	// maxTrafficAnswers bounds the reports in memory: one can be on its way to a slow reader while the next is summed up.
	maxTrafficAnswers = 2
	// sendTimeout is how long a reader has to take a report, beyond the time that making it may take.
	sendTimeout = 5 * time.Second
)

func (a api) serveTraffic(report func(*http.Request) (any, error)) http.HandlerFunc {
	serve := serveJSON(func(r *http.Request) (any, error) {
		answer, err := report(r)
		return answer, explainTraffic(err)
	})
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeoutCause(r.Context(), trafficreport.Timeout, trafficreport.ErrTimeout)
		defer cancel()
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(trafficreport.Timeout + sendTimeout)) // only a test's writer has none
		if err := a.trafficAnswers.Acquire(ctx, 1); err != nil {
			refuse(w, explainTraffic(context.Cause(ctx)))
			return
		}
		defer a.trafficAnswers.Release(1)
		serve(w, r.WithContext(ctx))
	}
}

func (a api) services(r *http.Request) (any, error) {
	return a.traffic.Services(r.Context(), trafficQuery(r), r.URL.Query().Get("entrypoints") != "false", time.Now())
}

func (a api) versions(r *http.Request) (any, error) {
	return a.traffic.CompareVersions(r.Context(), trafficQuery(r), time.Now())
}

func (a api) models(r *http.Request) (any, error) {
	return a.traffic.Models(r.Context(), trafficQuery(r), time.Now())
}

func trafficQuery(r *http.Request) trafficreport.Query {
	v := r.URL.Query()
	return trafficreport.Query{Since: v.Get("since"), Until: v.Get("until"), Service: v.Get("service"), Environment: v.Get("environment")}
}

func explainTraffic(err error) error {
	switch {
	case errors.As(err, new(trafficreport.QueryError)):
		return refusal{http.StatusBadRequest, err.Error()}
	case errors.Is(err, trafficreport.ErrTimeout):
		return refusal{http.StatusGatewayTimeout, err.Error()}
	case errors.Is(err, trafficreport.ErrMemory):
		return refusal{http.StatusServiceUnavailable, err.Error()}
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return refusal{http.StatusNotFound, "Traffic is not counted, since its topic does not exist. docs/guide/kafka.md says how to create it."}
	}
	return err
}
