//go:build linux

package main

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/spanloom/spanloom/internal/kafka/cluster"
	"github.com/spanloom/spanloom/internal/testing/traffic"
)

// decisionWait is the Collector's counterpart of window.settle.
const decisionWait = 10 * time.Second

// runCollector returns a contender that runs the Collector with the given files of test/bench/collector.
func (b *bench) runCollector(env []string, files ...string) func(context.Context, string, input) (result, error) {
	return func(ctx context.Context, name string, in input) (result, error) {
		kept := name + ".kept"
		if err := errors.Join(b.kafka.createTopic(ctx, kept), b.kafka.createTopic(ctx, name+".metrics")); err != nil {
			return result{}, err
		}
		var args []string
		for _, file := range files {
			args = append(args, "--config=test/bench/collector/"+file)
		}
		p, err := start(ctx, append([]string{
			"BROKER=" + b.kafka.addr, "NAME=" + name, "INPUT=" + in.topic,
			"DECISION_WAIT=" + decisionWait.String(), "TRACES=" + strconv.Itoa(in.spans/4),
		}, env...), b.collector, args...)
		if err != nil {
			return result{}, err
		}
		waitErr := b.awaitCollector(ctx, name, in.topic, kept)
		c, err := p.stop()
		if err := errors.Join(waitErr, err); err != nil {
			return result{}, err
		}
		spans, err := b.readSpans(ctx, kept)
		r := result{cost: c}
		r.verdict, r.wrong = checkTraces(in.sampled, spans)
		return r, err
	}
}

// awaitCollector returns once the Collector has read everything, and has had time to decide on it.
func (b *bench) awaitCollector(ctx context.Context, group, input, output string) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Minute)
	defer cancel()
	end, err := b.kafka.size(ctx, input)
	for read := int64(0); err == nil && read < end; {
		var offsets kadm.OffsetResponses
		offsets, err = cluster.Offsets(ctx, b.kafka.admin, group)
		if err == nil {
			err = sleep(ctx, 500*time.Millisecond)
		}
		read = 0
		offsets.Each(func(o kadm.OffsetResponse) { read += o.At })
	}
	for wait, before, after := decisionWait, int64(-1), int64(0); err == nil && after != before; wait = 2 * time.Second {
		before = after
		err = sleep(ctx, wait)
		if err == nil {
			after, err = b.kafka.size(ctx, output)
		}
	}
	return err
}

// readSpans counts each span on a topic of OTLP, by TRACE/SPAN.
func (b *bench) readSpans(ctx context.Context, topic string) (map[string]int, error) {
	client, err := kgo.NewClient(kgo.SeedBrokers(b.kafka.addr), kgo.ConsumeTopics(topic))
	if err != nil {
		return nil, err
	}
	defer client.Close()
	spans := map[string]int{}
	left, err := b.kafka.size(ctx, topic)
	for err == nil && left > 0 {
		fetches := client.PollFetches(ctx)
		err, left = fetches.Err(), left-int64(fetches.NumRecords())
		for record := range fetches.RecordsAll() {
			var data tracepb.TracesData
			err = errors.Join(err, proto.Unmarshal(record.Value, &data))
			for _, resource := range data.GetResourceSpans() {
				for _, scope := range resource.GetScopeSpans() {
					for _, s := range scope.GetSpans() {
						spans[hex.EncodeToString(s.GetTraceId())+"/"+hex.EncodeToString(s.GetSpanId())]++
					}
				}
			}
		}
	}
	return spans, err
}

// checkTraces holds the Collector to its own rules, by which a link joins
// nothing: it must keep each failed or slow trace whole, once, and no other.
func checkTraces(wanted []traffic.Flow, kept map[string]int) (verdict string, wrong error) {
	var expected, amiss, halves int
	for _, flow := range wanted {
		due := 0
		for _, id := range flow.Spans {
			keep := flow.ConsumerOnly
			if strings.HasPrefix(id, flow.Origin) {
				keep = flow.Slow || !flow.ConsumerOnly
			}
			if keep {
				due++
			}
			if keep && kept[id] != 1 {
				amiss++
			}
		}
		expected += due
		if due < len(flow.Spans) {
			halves++
		}
	}
	if amiss > 0 || len(kept) != expected {
		wrong = fmt.Errorf("%d spans were kept of %d expected, and %d of those are missing or repeated", len(kept), expected, amiss)
	}
	return fmt.Sprintf("traces whole; %d flows lack a linked trace", halves), wrong
}
