// Package config gathers every package's settings, and reads them from a YAML
// file and SPANLOOM_* variables.
//
// Each section is a struct that lives with the package it configures. Its `yaml`
// and `doc` tags are the one description of a setting: the variable's name, the
// hint for a mistyped key and docs/reference/configuration.md all follow from them.
package config

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"reflect"
	"slices"

	"github.com/spanloom/spanloom/consumer"
	"github.com/spanloom/spanloom/gpu"
	"github.com/spanloom/spanloom/incident"
	"github.com/spanloom/spanloom/internal/ingest/receiver"
	"github.com/spanloom/spanloom/internal/kafka"
	"github.com/spanloom/spanloom/internal/kafka/embedded"
	"github.com/spanloom/spanloom/internal/memory"
	"github.com/spanloom/spanloom/internal/output/export"
	"github.com/spanloom/spanloom/internal/output/notice"
	"github.com/spanloom/spanloom/internal/output/viewer"
	"github.com/spanloom/spanloom/internal/route/redact"
	"github.com/spanloom/spanloom/internal/text/bytesize"
	"github.com/spanloom/spanloom/tailsample"
	"github.com/spanloom/spanloom/window"
)

//go:generate go test -run TestReferenceIsCurrent -update

// Config is the whole configuration. A new section needs a field here and a line in [Default].
type Config struct {
	Name     string `yaml:"name" doc:"Prefix of the consumer groups, internal topics and transactional ids. Instances with one name share the work."`
	Listen   string `yaml:"listen" doc:"Address that serves /metrics, /healthz, /readyz and the viewer."`
	StateDir string `yaml:"state_dir" doc:"Folder for held spans, and for the embedded broker's data."`
	Pprof    bool   `yaml:"pprof" doc:"Serve Go's profiles under /debug/pprof/ on the listen address."`

	Kafka     kafka.Config      `yaml:"kafka"`
	Window    window.Config     `yaml:"window"`
	Sampling  tailsample.Config `yaml:"sampling"`
	Incidents Incidents         `yaml:"incidents"`
	Redact    redact.Config     `yaml:"redact"`
	GPU       gpu.Config        `yaml:"gpu"`
	Limits    consumer.Limits   `yaml:"limits"`
	Embedded  embedded.Config   `yaml:"embedded"`
	Receiver  receiver.Config   `yaml:"receiver"`
	Export    export.Config     `yaml:"export"`
	Viewer    viewer.Config     `yaml:"viewer"`
	Log       Log               `yaml:"log"`

	// Warnings is what [Load] found valid and can hardly be meant, each with its place.
	Warnings []error `yaml:"-"`
}

// Incidents says whether normal is learned, and who hears of incidents.
type Incidents struct {
	Enabled      bool                      `yaml:"enabled" doc:"Learn what is normal, and publish incidents. Without it the policy unusual keeps nothing, and latency_outlier goes by what each shard has seen."`
	Ignore       []incident.Ignore         `yaml:"ignore" doc:"Faults that open no incident. Each has globs for the first suspect's service, operation, environment and kind, and may have a time until which it holds, in UTC unless it names a zone."`
	Webhook      notice.WebhookConfig      `yaml:"webhook"`
	Alertmanager notice.AlertmanagerConfig `yaml:"alertmanager"`
}

// Validate reports every setting that cannot work.
func (i Incidents) Validate() error {
	return errors.Join(incident.ValidateIgnore(i.Ignore), i.Webhook.Validate(), i.Alertmanager.Validate())
}

func (i Incidents) warnings() []error {
	hasListener := i.Webhook != notice.WebhookConfig{} || i.Alertmanager != notice.AlertmanagerConfig{}
	if hasListener && !i.Enabled {
		return []error{errors.New("incidents.enabled is false, so nothing is sent to the webhook or to Alertmanager")}
	}
	return nil
}

// Log says what is written to standard error.
type Log struct {
	Level  slog.Level `yaml:"level" doc:"Least level that is logged: debug, info, warn or error."`
	Format string     `yaml:"format" doc:"Form of a log line: text or json."`
}

// Default returns the configuration that applies when nothing is set.
func Default() Config {
	return Config{
		Name:      "spanloom",
		Listen:    "127.0.0.1:8480",
		StateDir:  "spanloom-state",
		Kafka:     kafka.DefaultConfig(),
		Window:    window.DefaultConfig(),
		Sampling:  tailsample.DefaultConfig(),
		Incidents: Incidents{Enabled: true},
		Redact:    redact.DefaultConfig(),
		GPU:       gpu.DefaultConfig(),
		Limits:    consumer.Limits{Memory: 512 * bytesize.MiB, Disk: 20 * bytesize.GiB},
		Embedded:  embedded.DefaultConfig(),
		Receiver:  receiver.DefaultConfig(),
		Export:    export.DefaultConfig(),
		Viewer:    viewer.DefaultConfig(),
		Log:       Log{Level: slog.LevelInfo, Format: "text"},
	}
}

// Validate reports every setting that cannot work, in every section.
func (c Config) Validate() error {
	var faults []error
	internal := kafka.Names(c.Name)
	if c.Name == "" || !kafka.ValidName(internal.CapturesTopic) {
		faults = append(faults, fmt.Errorf("name is %q, and the topics named after it %s", c.Name, kafka.NameRule))
	}
	k := c.Kafka
	for _, topic := range slices.Concat(k.SpanTopics, k.LogTopics, k.GPUTopics, []string{k.EvidenceTopic, k.IncidentsTopic, k.KeptSpansTopic, k.RejectedTopic}) {
		if slices.Contains(internal.Topics(), topic) || c.Export.Enabled() && topic == kafka.ExportTopic(c.Name) {
			faults = append(faults, fmt.Errorf("name is %q, which makes %s an internal topic; choose another topic in the kafka section", c.Name, topic))
		}
	}
	if _, _, err := net.SplitHostPort(c.Listen); err != nil {
		faults = append(faults, fmt.Errorf("listen is %q and must be host:port", c.Listen))
	}
	// With kafka.shards not set, the start checks again for as many as the deployment has.
	faults = append(faults, memory.Check(c.Limits.Memory, min(max(k.Shards, 1), kafka.MaxShards)))
	if c.StateDir == "" {
		faults = append(faults, errors.New("state_dir must name a folder"))
	}
	for _, section := range reflect.ValueOf(c).Fields() {
		if s, ok := section.Interface().(interface{ Validate() error }); ok {
			faults = append(faults, s.Validate())
		}
	}
	return errors.Join(faults...)
}

// Validate reports an unknown format.
func (l Log) Validate() error {
	if l.Format != "text" && l.Format != "json" {
		return fmt.Errorf("log.format is %q and must be text or json", l.Format)
	}
	return nil
}
