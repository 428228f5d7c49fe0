package window_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"

	"github.com/spanloom/spanloom/assemble"
	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/engine"
	"github.com/spanloom/spanloom/internal/engine/enginetest"
	"github.com/spanloom/spanloom/internal/graph"
	"github.com/spanloom/spanloom/internal/route"
	"github.com/spanloom/spanloom/internal/route/spanmetrics"
	"github.com/spanloom/spanloom/internal/shardlog"
	"github.com/spanloom/spanloom/internal/testing/otlpfixture"
	"github.com/spanloom/spanloom/tailsample"
	"github.com/spanloom/spanloom/window"
)

// cluster is a router and shards that never lag or fail; internal/engine/sim has those that do.
type cluster struct {
	tb      testing.TB
	engine  engine.Engine
	metrics *prometheus.Registry
	router  *route.Router
	shards  []*shard
	export  bool
	memory  int
	elapsed time.Duration

	packets          []published
	kept             []window.Kept
	setAside         []window.SetAside
	evicted, hurried int

	// If these are set, they are shown each packet, and each record that a shard sends.
	saw   func(published)
	heard func(record []byte)
}

type shard struct {
	*engine.Shard
	log     [][]byte
	journal []window.Batch
	budget  window.Budget
}

type published struct {
	*evidence.Packet
	at time.Duration
}

// newCluster returns a cluster with the default windows and policies.
func newCluster(tb testing.TB, shards int) *cluster {
	c := &cluster{tb: tb}
	for range shards {
		c.shards = append(c.shards, &shard{})
	}
	c.restart(window.DefaultConfig(), tailsample.DefaultConfig())
	c.tick()
	return c
}

func (c *cluster) check(err error) {
	if err != nil {
		c.tb.Helper()
		c.tb.Fatal(err)
	}
}

// restart throws all state away, and recovers it from the logs under new settings.
func (c *cluster) restart(windows window.Config, sampling tailsample.Config) {
	c.engine = enginetest.New(c.tb, len(c.shards), sampling)
	c.engine.Window, c.engine.Export, c.engine.Memory = windows, c.export, c.memory
	c.metrics = prometheus.NewRegistry()
	c.engine.Metrics = spanmetrics.New(c.metrics)
	c.router = c.engine.NewRouter(c.produce, nil)
	for _, s := range c.shards {
		s.Shard = c.engine.NewShard(engine.MemoryLog{}, engine.MemoryLog{}, c.publish)
		for _, batch := range s.journal {
			for s.Position() < batch.Position {
				c.check(s.Append(s.Position(), s.log[s.Position()]))
			}
			c.check(s.Replay(batch.Entry))
		}
		batch, err := s.Resume(windows)
		c.check(err)
		c.commit(s, batch)
	}
}

func (c *cluster) produce(shard int32, record []byte) {
	c.shards[shard].log = append(c.shards[shard].log, bytes.Clone(record))
}

func (c *cluster) now() int64 { return otlpfixture.Epoch.Add(c.elapsed).UnixMilli() }

// send routes spans that arrive now.
func (c *cluster) send(spans ...*tracepb.Span) {
	for batch := range slices.Chunk(spans, 512) {
		c.router.Request(enginetest.Request(c.tb, batch...), c.now(), c.check)
	}
	c.tick()
}

// ask recalls a trace, for a user or as an incident's example.
func (c *cluster) ask(trace int, example bool) {
	to := shardlog.Address{Trace: enginetest.TraceID(trace)}
	c.produce(shardlog.ShardOf(to.Trace, len(c.shards)), shardlog.Command(&shardlog.Item{Kind: shardlog.Recall, To: to, Example: example}))
	c.tick()
}

// wait lets time pass, a second at a time.
func (c *cluster) wait(d time.Duration) {
	for end := c.elapsed + d; c.elapsed < end; {
		c.elapsed += time.Second
		c.tick()
	}
}

// tick tells the shards the time, and runs them until they have nothing left to do.
func (c *cluster) tick() {
	input := shardlog.Input{Topic: "spans", Partitions: 1, Times: []shardlog.PartitionTime{{Time: c.now()}}}
	c.router.Finish([]shardlog.Input{input}, c.now(), c.now())
	for slices.ContainsFunc(c.shards, (*shard).behind) {
		for _, s := range c.shards {
			for s.behind() {
				c.check(s.Append(s.Position(), s.log[s.Position()]))
				c.step(s)
			}
		}
	}
}

func (s *shard) behind() bool { return s.Position() < int64(len(s.log)) }

func (c *cluster) step(s *shard) {
	for s.Due(s.budget) {
		batch, err := s.Step(s.budget)
		c.check(err)
		c.commit(s, batch)
	}
}

func (c *cluster) publish(g *graph.Graph) {
	p := published{assemble.Export(g), c.elapsed}
	c.packets = append(c.packets, p)
	if c.saw != nil {
		c.saw(p)
	}
}

func (c *cluster) commit(s *shard, batch window.Batch) {
	for _, record := range batch.Records {
		if c.produce(record.Shard, record.Value); c.heard != nil {
			c.heard(record.Value)
		}
	}
	c.kept, c.setAside = append(c.kept, batch.Kept...), append(c.setAside, batch.SetAside...)
	c.evicted, c.hurried = c.evicted+batch.Evicted, c.hurried+batch.Hurried
	if _, isBenchmark := c.tb.(*testing.B); !isBenchmark && s.Status().Open < 100 {
		c.check(s.Check())
	}
	s.journal = append(s.journal, window.Batch{Position: batch.Position, Entry: batch.Entry})
}
