package instance

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/spanloom/spanloom/internal/app/config"
	"github.com/spanloom/spanloom/internal/memory"
	"github.com/spanloom/spanloom/internal/output/history"
	"github.com/spanloom/spanloom/internal/output/subscribe"
	"github.com/spanloom/spanloom/internal/output/trafficreport"
	"github.com/spanloom/spanloom/internal/output/viewer"
)

// startViewer returns the routes that not everybody may see, behind their guard.
func (in *Instance) startViewer(addr net.Addr) (http.Handler, error) {
	guard, err := viewer.NewGuard(in.Config.Viewer, addr)
	if err != nil {
		return nil, err
	}
	if guard.Shut() {
		slog.Warn("the viewer is off, as listen is not a loopback address; set viewer.token to turn it on", "listen", in.Config.Listen)
	}
	options, err := in.Config.Kafka.Options()
	if err != nil {
		return nil, err
	}
	live := history.NewLive(history.Options{
		Evidence:  subscribe.Topic{Name: in.Config.Kafka.EvidenceTopic, Options: options},
		Incidents: subscribe.Topic{Name: in.Config.Kafka.IncidentsTopicOf(in.Config.Name), Options: options},
		Memory:    min(int(in.Config.Viewer.Memory), in.Memory.ViewerIndex()), Uses: &in.Memory.ViewerUses, Patience: viewer.Patience,
		Deployment: in.Config.Name,
	})
	in.stops = append(in.stops, func() error {
		live.Close()
		return nil
	})
	budget := trafficBudget{account: memory.NewAccount(in.Memory.ViewerTraffic(), in.Memory.Turn), viewerUses: &in.Memory.ViewerUses}
	mux := http.NewServeMux()
	mux.Handle("/", viewer.New(viewer.Options{History: live, Traffic: trafficreport.New(in.traffic, budget), Recall: recallOf(in.Config)}))
	if in.Config.Pprof {
		mux.Handle("GET /debug/pprof/", profiles())
	}
	return guard.Wrap(mux), nil
}

// recallOf gives the recall command the settings by which it finds this deployment. It holds no secret.
func recallOf(cfg config.Config) viewer.Recall {
	var words []string
	defaults := config.Default()
	if cfg.Name != defaults.Name {
		words = append(words, "SPANLOOM_NAME="+cfg.Name)
	}
	if cfg.Kafka.EvidenceTopic != defaults.Kafka.EvidenceTopic {
		words = append(words, "SPANLOOM_KAFKA_EVIDENCE_TOPIC="+cfg.Kafka.EvidenceTopic)
	}
	words = append(words, "spanloom recall")
	if brokers := strings.Join(cfg.Kafka.Brokers, ","); brokers != defaults.Embedded.Listen {
		words = append(words, "--brokers", brokers)
	}
	return viewer.Recall{HoldMS: cfg.Window.Hold.Milliseconds(), Command: strings.Join(words, " ")}
}

// trafficBudget counts a traffic query in the viewer's share. One that outgrows its part goes on as a large job.
type trafficBudget struct {
	account    *memory.Account
	viewerUses *atomic.Int64
}

func (b trafficBudget) Charge(ctx context.Context, bytes int64) error {
	b.viewerUses.Add(bytes)
	return b.account.Charge(ctx, bytes)
}

func (b trafficBudget) Release(bytes int64) {
	b.viewerUses.Add(-bytes)
	b.account.Release(bytes)
}
