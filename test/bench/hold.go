//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/spanloom/spanloom/internal/testing/traffic"
	"github.com/spanloom/spanloom/window"
)

// hold measures an instance that has had live traffic for longer than it holds spans, and then the replay of one that takes its place.
func (b *bench) hold(ctx context.Context) error {
	const rate = 2000
	name := b.kafka.name()
	topic := name + ".spans"
	defer b.kafka.drop(ctx, name)
	if err := b.kafka.createTopic(ctx, topic); err != nil {
		return err
	}
	err := b.beside(ctx, name, topic, nil, func(d *deployment) error {
		o := usualOptions(0)
		o.Start, o.Rate, o.Length = time.Now(), rate, window.DefaultConfig().Hold+3*time.Minute
		g, before := traffic.New(o), d.cpu()
		if err := g.Send(ctx, b.kafka.client, topic); err != nil {
			return err
		}
		sums, err := d.metrics(ctx)
		fmt.Printf("\nLive for %s at %.0f spans a second: %.3f of a core, peak resident %s\n\n",
			o.Length, float64(g.Made())/o.Length.Seconds(), float64(d.cpu()-before)/float64(o.Length), mebibytes(d.field("status", "VmHWM:")<<10))
		fmt.Printf("%.0f open and %.0f held traces take %s, and %.0f were let go early. The state folder has %s.\n",
			sums["spanloom_open_traces"], sums["spanloom_held_traces"], mebibytes(int64(sums["spanloom_index_bytes"])),
			sums["spanloom_evicted_traces_total"], mebibytes(int64(sums["spanloom_state_disk_bytes"])))
		return err
	})
	if err != nil {
		return err
	}
	began := time.Now()
	return b.beside(ctx, name, topic, nil, func(d *deployment) error {
		fmt.Printf("A new instance was ready after %.1f s, with %.1f s of CPU.\n", time.Since(began).Seconds(), d.cpu().Seconds())
		return nil
	})
}

// metrics returns the sum of the series of each of the instance's gauges and counters.
func (d *deployment) metrics(ctx context.Context) (map[string]float64, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+d.listen+"/metrics", http.NoBody)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(response.Body)
	sums := map[string]float64{}
	for name, family := range families {
		for _, series := range family.GetMetric() {
			sums[name] += series.GetGauge().GetValue() + series.GetCounter().GetValue()
		}
	}
	return sums, errors.Join(err, response.Body.Close())
}
