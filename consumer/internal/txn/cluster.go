// Package txn is how the stages use Kafka: their clients, their transactions, and starting again after an error.
package txn

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/spanloom/spanloom/internal/kafka"
	"github.com/spanloom/spanloom/internal/kafka/cluster"
	"github.com/spanloom/spanloom/internal/kafka/hanging"
)

const (
	// RequestTimeout bounds each request outside a transaction.
	RequestTimeout = 10 * time.Second
	// LookTimeout is short, because whoever looks at offsets will soon look again.
	LookTimeout = RequestTimeout / 4
	// MetadataMinAge is how soon a client may ask for metadata again.
	MetadataMinAge = 250 * time.Millisecond
)

// Cluster is one deployment's view of Kafka. It is safe for concurrent use.
type Cluster struct {
	Name   string // of the deployment
	Config kafka.Config
	Names  kafka.Internal
	Client *kgo.Client // for requests outside any group or transaction
	Admin  *kadm.Client

	sizes    atomic.Pointer[kafka.SizeLimits]
	repairer *hanging.Repairer // nil with the embedded broker, which leaves nothing hanging
}

// Connect readies the deployment's topics and returns a connection to their cluster. Close it when done.
func Connect(ctx context.Context, name string, cfg kafka.Config) (*Cluster, error) {
	if err := kafka.EnsureTopics(ctx, cfg, name); err != nil {
		return nil, err
	}
	client, err := cfg.Connect(ctx, kgo.MetadataMinAge(time.Second), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return nil, err
	}
	c := &Cluster{Name: name, Config: cfg, Names: kafka.Names(name), Client: client, Admin: kadm.NewClient(client)}
	if !cfg.IsLocal() {
		c.repairer = hanging.NewRepairer(client, cfg, name)
	}
	if err := c.ReadSizeLimits(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Close releases the connection.
func (c *Cluster) Close() { c.Client.Close() }

// NewReader returns a client that reads committed records up to the very end of
// a partition, with so many bytes in flight.
func (c *Cluster) NewReader(fetchBytes int, more ...kgo.Opt) (*kgo.Client, error) {
	opts, err := c.ReadOptions(fetchBytes)
	if err != nil {
		return nil, err
	}
	return kgo.NewClient(append(opts, more...)...)
}

// ReadOptions returns the options of [Cluster.NewReader].
func (c *Cluster) ReadOptions(fetchBytes int) ([]kgo.Opt, error) {
	opts, err := c.Config.Options()
	return append(opts,
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.KeepControlRecords(),
		kgo.FetchMaxBytes(int32(fetchBytes)),
		kgo.FetchMaxPartitionBytes(int32(min(fetchBytes, 1<<20))),
		kgo.MaxConcurrentFetches(2),
		kgo.MetadataMinAge(MetadataMinAge),
	), err
}

// WriteOptions returns the further options of a transactional producer.
func (c *Cluster) WriteOptions(id string) []kgo.Opt {
	return []kgo.Opt{
		kgo.TransactionalID(c.Name + "." + id),
		c.withGate(c.Name + "." + id),
		kgo.TransactionTimeout(c.Config.TransactionTimeout),
		kgo.RecordPartitioner(partitioner{manualTopics: []string{c.Names.ShardsTopic, c.Names.JournalTopic, c.Names.TrafficTopic}}),
		kgo.ProducerBatchMaxBytesFn(c.batchBytes),
		kgo.ProducerLinger(time.Second), // every transaction ends in a flush, so until then records may as well share requests
	}
}

// partitioner lets a record for some topics name its partition, and hashes the key of any other.
type partitioner struct{ manualTopics []string }

func (p partitioner) ForTopic(topic string) kgo.TopicPartitioner {
	if slices.Contains(p.manualTopics, topic) {
		return kgo.ManualPartitioner().ForTopic(topic)
	}
	return kgo.StickyKeyPartitioner(nil).ForTopic(topic)
}

// ReadSizeLimits finds out what sizes the topics take now.
func (c *Cluster) ReadSizeLimits(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	limits, err := c.Config.ReadSizeLimits(ctx, c.Admin, append(c.Config.WrittenTopics(c.Name), c.Names.TrafficTopic)...)
	if err != nil {
		return err
	}
	c.sizes.Store(&limits)
	return nil
}

// RecordBytes returns the size to which values for a topic must be cut.
func (c *Cluster) RecordBytes(topic string) int { return c.sizes.Load().Record(topic) }

func (c *Cluster) batchBytes(topic string) int32 {
	record := int(c.Config.MaxRecordBytes)
	if topic == c.Names.ShardsTopic {
		record = max(record, kafka.DefaultMaxRecordBytes) // it must take the largest span
	}
	return int32(c.sizes.Load().Batch(topic, record))
}

// Progress returns what the shards last published.
func (c *Cluster) Progress(ctx context.Context) (cluster.Shards, error) {
	ctx, cancel := context.WithTimeout(ctx, LookTimeout)
	defer cancel()
	return cluster.ReadProgress(ctx, c.Admin, c.Names, c.Config.Shards)
}

// Bounds returns the first offset of a topic of one partition, and the one after its last.
func (c *Cluster) Bounds(ctx context.Context, topic string) (start, end int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	starts, startErr := c.Admin.ListStartOffsets(ctx, topic)
	ends, endErr := c.Admin.ListEndOffsets(ctx, topic)
	if err := cmp.Or(startErr, starts.Error(), endErr, ends.Error()); err != nil {
		return 0, 0, fmt.Errorf("topic %s: %w", topic, err)
	}
	return starts[topic][0].Offset, ends[topic][0].Offset, nil
}

// DeleteRecords deletes the records before the given offsets.
func (c *Cluster) DeleteRecords(ctx context.Context, before kadm.Offsets) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	deleted, err := c.Admin.DeleteRecords(ctx, before)
	return kafka.Explain(cmp.Or(err, deleted.Error()))
}
