package consumer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/spanloom/spanloom/consumer/internal/continuity"
	"github.com/spanloom/spanloom/consumer/internal/detector"
	"github.com/spanloom/spanloom/consumer/internal/gpufeed"
	"github.com/spanloom/spanloom/consumer/internal/router"
	"github.com/spanloom/spanloom/consumer/internal/shard"
	"github.com/spanloom/spanloom/consumer/internal/txn"
	"github.com/spanloom/spanloom/internal/engine"
	"github.com/spanloom/spanloom/internal/kafka/cluster"
	"github.com/spanloom/spanloom/internal/kafka/health"
	"github.com/spanloom/spanloom/state"
)

// maxSpanBytes leaves room in a record of the default size for a span's resource and fragment.
const maxSpanBytes = 640 << 10

// Processor is one instance of Spanloom.
type Processor struct {
	// Health has the problems of all the instance's stages, those outside this package too.
	Health *health.Board

	owner string // how `status` names this instance
	kafka *txn.Cluster
	store *state.Store

	router   *router.Router
	shards   *shard.Group
	samples  *gpufeed.Feed
	detector *detector.Detector // nil with incidents off

	draining atomic.Bool
}

// machine is what a processor runs on.
type machine struct {
	cores int
	now   func() time.Time
}

// New connects to Kafka, readies the topics and opens the state folder. Close the processor when done.
func New(ctx context.Context, cfg Config, e engine.Engine, registry prometheus.Registerer) (*Processor, error) {
	return newOn(ctx, machine{cores: runtime.GOMAXPROCS(0), now: time.Now}, cfg, &e, registry)
}

func newOn(ctx context.Context, m machine, cfg Config, e *engine.Engine, registry prometheus.Registerer) (*Processor, error) {
	kafka, err := txn.Connect(ctx, cfg.Name, cfg.Kafka)
	if err != nil {
		return nil, err
	}
	store, err := state.Open(state.Options{Dir: cfg.StateDir, DiskBytes: int64(cfg.Disk), MapBytes: int64(cfg.Memory.Mapped), BucketAge: e.Window.Hold / 4})
	if err != nil {
		kafka.Close()
		return nil, err
	}
	p := &Processor{Health: health.NewBoard(registry), owner: ownerName(cfg.Kafka.InstanceID), kafka: kafka, store: store}
	p.samples, err = gpufeed.New(gpufeed.Options{
		Kafka: cfg.Kafka, GPU: e.GPU, Window: e.Window, Log: store.NewLog(),
		Memory: cfg.Memory, Disk: int64(cfg.Disk), Metrics: registry,
	})
	if err != nil {
		return nil, errors.Join(err, p.Close())
	}

	e.Shards, e.MaxSpanBytes, e.Export = cfg.Kafka.Shards, maxSpanBytes, cfg.Kafka.KeptSpansTopic != ""
	e.Baselines, e.Memory = &engine.Baselines{}, cfg.Memory.Large
	supervisor, checker := txn.NewSupervisor(p.Health, registry), continuity.NewChecker(kafka, e.Window)
	var incidents shard.Incidents
	if cfg.Incidents {
		p.detector = detector.New(ctx, detector.Options{
			Kafka: kafka, Supervisor: supervisor, Health: p.Health, Metrics: registry, Draining: p.draining.Load,
			Settings: e.StageSettings(cfg.Ignore, cfg.Memory.Incidents),
		})
		incidents, e.Normal = p.detector, p.detector.Normal()
	}
	p.router = router.New(ctx, router.Options{
		Kafka: kafka, Continuity: checker, Supervisor: supervisor, Health: p.Health, Metrics: registry,
		Engine: e, Memory: cfg.Memory, Cores: m.cores, WallClock: m.now,
	})
	p.shards = shard.NewGroup(shard.Options{
		Kafka: kafka, Continuity: checker, Supervisor: supervisor, Health: p.Health, Metrics: registry,
		Engine: e, Memory: cfg.Memory, Cores: m.cores, Store: store, DiskBytes: int(cfg.Disk),
		Samples: p.samples, Incidents: incidents, Owner: p.owner, Draining: p.draining.Load,
	})
	return p, nil
}

func ownerName(instanceID string) string {
	host, _ := os.Hostname() // empty if it fails
	return cmp.Or(instanceID, fmt.Sprintf("%s:%d", cmp.Or(host, rand.Text()[:8]), os.Getpid()))
}

// Close releases the connection and removes the held state, which Kafka can rebuild.
func (p *Processor) Close() error {
	p.kafka.Close()
	return p.store.Close()
}

// Run processes until ctx ends, and then finishes its transactions and leaves its groups.
func (p *Processor) Run(ctx context.Context) error {
	var stages sync.WaitGroup
	defer stages.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stages.Go(func() { p.router.Run(ctx) })
	stages.Go(func() { p.samples.Run(ctx) })
	stages.Go(func() { p.kafka.WatchTransactions(ctx, p.Health) })
	stages.Go(func() { cluster.Announce(ctx, p.kafka.Client, p.kafka.Names.HealthTopic, p.owner, p.Health) })
	if p.detector != nil {
		stages.Go(func() { p.detector.FollowNormal(ctx) })
	}
	return p.shards.Run(ctx)
}

// Ready returns nil while the instance is routing, has replayed all its shards and holds no packet up itself.
// Otherwise it says what is lacking.
func (p *Processor) Ready() error {
	if slices.ContainsFunc(p.Health.Problems(), func(problem health.Problem) bool { return problem.Effect == health.Stopped }) {
		return errors.New("work has stopped")
	}
	return cmp.Or(p.router.Ready(), p.shards.Ready())
}
