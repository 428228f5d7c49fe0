//go:build linux

package main

import (
	"context"
	"log"

	"github.com/spanloom/spanloom/internal/testing/traffic"
)

// kind is one sort of traffic, and writes about so many spans of it to a new topic.
type kind struct {
	title string
	fill  func(ctx context.Context, k *broker, spans int) (input, error)
}

// input is traffic that waits on a topic.
type input struct {
	topic   string
	spans   int
	wanted  []traffic.Flow // by Spanloom's default policies
	sampled []traffic.Flow // by the Collector's
}

var (
	usual   = generated("1% fail, 1% slow, a fifth linked", func(*traffic.Options) {})
	failing = generated("Every trace fails", func(o *traffic.Options) { o.ErrorShare = 1 })
	keyed   = generated("Keyed by trace id", func(o *traffic.Options) { o.Keyed = true })
	prompts = generated("A 4 KB prompt in each trace", func(o *traffic.Options) { o.PromptBytes = 4 << 10 })
)

func usualOptions(spans int) traffic.Options {
	o := traffic.Defaults(1, spans)
	o.ByService = true
	o.HostedModel = true // the Collector has no GPU join to compare with
	return o
}

func generated(title string, shape func(*traffic.Options)) kind {
	return kind{title, func(ctx context.Context, k *broker, spans int) (input, error) {
		o := usualOptions(spans)
		shape(&o)
		topic, g := k.name(), traffic.New(o)
		log.Printf("writing %d spans", spans)
		err := k.createTopic(ctx, topic)
		if err == nil {
			err = g.Send(ctx, k.client, topic)
		}
		return input{topic, g.Made(), g.Wanted(), g.Wanted()}, err
	}}
}
