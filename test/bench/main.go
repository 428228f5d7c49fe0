//go:build linux

// Command bench measures Spanloom beside the OpenTelemetry Collector, on one
// Apache Kafka and the same seeded traffic, and prints Markdown tables.
// `make bench` builds both programs and runs it from the module's root.
//
//	bench [flags] [usual|recorded|failing|keyed|prompts|scale|latency|hold|shards|idle]...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
)

// bench is what every measurement shares.
type bench struct {
	spanloom, baseline string // programs
	collector          string
	recording          string
	spans, runs        int
	quick              bool
	dir                string
	kafka              *broker
}

func main() {
	var b bench
	flag.StringVar(&b.spanloom, "spanloom", "bin/spanloom", "the program under test")
	flag.StringVar(&b.collector, "collector", ".cache/bin/otelcol", "the Collector; empty to leave it out")
	flag.StringVar(&b.baseline, "baseline", "", "another build of Spanloom to measure beside it")
	flag.StringVar(&b.recording, "recording", "", "a `file` of spans, for the measurement \"recorded\"")
	flag.IntVar(&b.spans, "spans", 1_200_000, "spans in each kind of traffic")
	flag.IntVar(&b.runs, "runs", 3, "runs of each row, whose medians are given")
	flag.BoolVar(&b.quick, "quick", false, "for work on Spanloom's own cost: skip the broker's warm-up, and the row without incidents")
	flag.Parse()
	parts := flag.Args()
	if len(parts) == 0 {
		parts = []string{"usual", "failing", "keyed", "prompts", "scale", "latency", "hold", "shards", "idle"}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, parts)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (b *bench) run(ctx context.Context, parts []string) (err error) {
	perCause := contender{"Spanloom, `max_per_cause: 60`", b.runAndCheck(b.spanloom, checkSome, "SPANLOOM_SAMPLING_MAX_PER_CAUSE=60")}
	known := map[string]func(context.Context) error{
		"usual": b.compare(usual), "recorded": b.compare(recorded(b.recording)), "failing": b.compare(failing, perCause),
		"keyed": b.compare(keyed), "prompts": b.compare(prompts),
		"scale": b.scale, "latency": b.latency, "hold": b.hold, "shards": b.shards, "idle": b.idle,
	}
	if b.runs < 1 {
		return errors.New("-runs must be at least 1")
	}
	for _, part := range parts {
		if known[part] == nil {
			return fmt.Errorf("there is no measurement %q", part)
		}
	}
	b.dir, err = os.MkdirTemp("", "spanloom-bench-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	b.kafka, err = startBroker(ctx, b.dir)
	if err != nil {
		return err
	}
	defer b.kafka.close()
	if err := b.warmUp(ctx); err != nil {
		return err
	}
	for _, part := range parts {
		if err := known[part](ctx); err != nil {
			return fmt.Errorf("%s: %w", part, err)
		}
	}
	return nil
}
