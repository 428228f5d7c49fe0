package instance

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/spanloom/spanloom/internal/kafka/health"
)

func (in *Instance) startHTTP(context.Context) error {
	listener, err := net.Listen("tcp", in.Config.Listen)
	if err != nil {
		return fmt.Errorf("%w; stop what is using the address, or choose another with --listen", err)
	}
	private, err := in.startViewer(listener.Addr())
	if err != nil {
		return errors.Join(err, listener.Close())
	}
	server := &http.Server{Handler: in.routes(private), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the HTTP server has stopped", "cause", err)
		}
	}()
	in.HTTPAddr = listener.Addr().String()
	in.stops = append(in.stops, func() error {
		defer func() { <-stopped }()
		return server.Close()
	})
	return nil
}

// routes serves metrics and health to anybody, and leaves the rest to private.
func (in *Instance) routes(private http.Handler) http.Handler {
	mux := http.NewServeMux()
	// Exemplars need OpenMetrics.
	mux.Handle("GET /metrics", promhttp.HandlerFor(in.registry, promhttp.HandlerOpts{EnableOpenMetrics: true, MaxRequestsInFlight: 8}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", in.serveReady)
	mux.Handle("/", private)
	return mux
}

// serveReady says no while packets are held up, and lists every problem. With ?own it says yes
// while the instance only waits for others, for those who would stop sending to it, or halt a rollout.
func (in *Instance) serveReady(w http.ResponseWriter, r *http.Request) {
	err, problems := in.Processor.Ready(), in.Processor.Health.Problems()
	if err == nil && !r.URL.Query().Has("own") && slices.ContainsFunc(problems, func(p health.Problem) bool { return p.Effect == health.Waiting }) {
		err = errors.New("packets are held up")
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		fmt.Fprintln(w, "ready")
	}
	for _, p := range problems {
		fmt.Fprintln(w, p)
	}
}

// profiles serves Go's profiles, but not the command line.
func profiles() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)
	return mux
}
