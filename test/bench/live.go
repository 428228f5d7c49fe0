//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/output/subscribe"
	"github.com/spanloom/spanloom/internal/testing/traffic"
	"github.com/spanloom/spanloom/window"
)

// whileReady runs measure beside an instance that has a new span topic, or the embedded broker.
func (b *bench) whileReady(ctx context.Context, embedded bool, measure func(d *deployment, topic string) error, env ...string) error {
	name, topic := b.kafka.name(), ""
	defer b.kafka.drop(ctx, name)
	if !embedded {
		topic = name + ".spans"
		if err := b.kafka.createTopic(ctx, topic); err != nil {
			return err
		}
	}
	return b.beside(ctx, name, topic, env, func(d *deployment) error { return measure(d, topic) })
}

// beside starts an instance, runs measure once that is ready, and stops it.
func (b *bench) beside(ctx context.Context, name, topic string, env []string, measure func(*deployment) error) error {
	d, err := b.deploy(ctx, b.spanloom, name, topic, env)
	if err != nil {
		return err
	}
	err = d.awaitReady(ctx)
	if err == nil {
		err = measure(d)
	}
	_, stopErr := d.stop()
	return errors.Join(err, stopErr)
}

// latency measures light and heavy live traffic, each for over a minute.
func (b *bench) latency(ctx context.Context) error {
	if err := b.live(ctx, 500, b.spans/2); err != nil {
		return err
	}
	return b.live(ctx, 1500, 3*b.spans/2)
}

// maxLateness is how far the generator may fall behind, since its own delay counts as Spanloom's.
const maxLateness = 2 * time.Second

// live measures the time from a flow's last span to its packet, at so many requests a second.
func (b *bench) live(ctx context.Context, rate float64, spans int) error {
	return b.whileReady(ctx, false, func(d *deployment, topic string) error {
		o := usualOptions(spans)
		o.Start, o.Rate = time.Now(), rate
		g := traffic.New(o)
		var packets []*evidence.Packet
		delays := map[int][]time.Duration{} // by hops

		group, running := errgroup.WithContext(ctx)
		reading, stop := context.WithCancel(running)
		defer stop()
		group.Go(func() error {
			err := subscribe.Run(reading, d.evidence, func(_ context.Context, p *evidence.Packet) error {
				hops := len(p.Provenance.TraceIDs) - 1
				packets, delays[hops] = append(packets, p), append(delays[hops], time.Since(lastEnd(p)))
				return nil
			})
			if reading.Err() == nil {
				return err
			}
			return nil
		})
		before := d.cpu()
		var share float64
		group.Go(func() error {
			defer stop()
			err := g.Send(running, b.kafka.client, topic)
			share = float64(d.cpu()-before) / float64(time.Since(o.Start))
			return errors.Join(err, sleep(running, 3*window.DefaultConfig().Settle))
		})
		if err := errors.Join(group.Wait(), checkPackets(g.Wanted(), packets)); err != nil {
			return err
		}
		if g.Lateness() > maxLateness {
			return fmt.Errorf("the traffic fell %.1f s behind: this machine cannot make %.0f requests a second", g.Lateness().Seconds(), rate)
		}

		fmt.Printf("\nLive at %.0f requests a second: %d spans, sent up to %.2f s late, %.3f of a core, peak resident %s\n\n",
			o.Rate, g.Made(), g.Lateness().Seconds(), share, mebibytes(d.field("status", "VmHWM:")<<10))
		fmt.Println("| link hops | packets | median | 99th percentile | longest |\n| ---: | ---: | ---: | ---: | ---: |")
		for hops := range len(delays) {
			sorted := slices.Sorted(slices.Values(delays[hops]))
			at := func(percent int) float64 { return sorted[(len(sorted)-1)*percent/100].Seconds() }
			fmt.Printf("| %d | %d | %.2f s | %.2f s | %.2f s |\n", hops, len(sorted), at(50), at(99), at(100))
		}
		return nil
	})
}

// lastEnd returns when a flow's last span ended, which is a little before it reached Kafka.
func lastEnd(p *evidence.Packet) time.Time {
	var end int64
	for i := range p.Graph.Spans {
		end = max(end, p.Graph.Spans[i].StartNS+p.Graph.Spans[i].TotalTimeNS)
	}
	return p.Provenance.Timestamp.Add(time.Duration(end))
}

// shards measures what light traffic costs with few shards and with many.
func (b *bench) shards(ctx context.Context) error {
	const rate, spans = 52, 45_000 // 750 spans a second, for a minute
	fmt.Println("\n| shards | Spanloom's share of a core | the broker's | sockets |\n| ---: | ---: | ---: | ---: |")
	for _, shards := range []string{"16", "256"} {
		err := b.whileReady(ctx, false, func(d *deployment, topic string) error {
			o := usualOptions(spans)
			o.Start, o.Rate = time.Now(), rate
			own, brokers := d.cpu(), b.kafka.cpu()
			err := traffic.New(o).Send(ctx, b.kafka.client, topic)
			percent := func(cpu time.Duration) float64 { return 100 * float64(cpu) / float64(time.Since(o.Start)) }
			fmt.Printf("| %s | %.1f%% | %.1f%% | %d |\n", shards, percent(d.cpu()-own), percent(b.kafka.cpu()-brokers), d.sockets())
			return err
		}, "SPANLOOM_KAFKA_SHARDS="+shards)
		if err != nil {
			return err
		}
	}
	return nil
}

// idle measures an instance that has no traffic.
func (b *bench) idle(ctx context.Context) error {
	const warmUp, length = 15 * time.Second, time.Minute
	fmt.Println("\n| idle | share of a core | peak resident |\n| --- | ---: | ---: |")
	for _, title := range []string{"on Apache Kafka", "with the embedded broker"} {
		err := b.whileReady(ctx, title != "on Apache Kafka", func(d *deployment, _ string) error {
			warmErr, before := sleep(ctx, warmUp), d.cpu()
			if err := errors.Join(warmErr, sleep(ctx, length)); err != nil {
				return err
			}
			fmt.Printf("| %s | %.1f%% | %s |\n", title, 100*float64(d.cpu()-before)/float64(length), mebibytes(d.field("status", "VmHWM:")<<10))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
