package main

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spanloom/spanloom/internal/kafka"
	"github.com/spanloom/spanloom/internal/output/history"
	"github.com/spanloom/spanloom/internal/output/mcpserver"
	"github.com/spanloom/spanloom/internal/output/subscribe"
	"github.com/spanloom/spanloom/internal/output/trafficlog"
	"github.com/spanloom/spanloom/internal/output/trafficreport"
)

func newMCPCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mcp [PACKETS...]",
		Short: "Answer a coding assistant's questions about incidents and flows",
		Long: `Serve the Model Context Protocol on standard input and output, for an assistant that starts this command.
The tools are list_incidents, get_incident, search_flows, get_flow, list_services and list_models.
None changes anything.

It answers from the topics, or from files of packets and incidents as assemble, diagnose --json and tail --json print them.`,
		Example: `  spanloom mcp --brokers kafka:9092
  spanloom mcp packets.jsonl incidents.jsonl`,
	}
	settings := addKafkaFlags(cmd)

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if len(paths) > 0 {
			return serveFiles(cmd, settings, paths)
		}
		cfg, access, err := settings.loadForClient()
		if err != nil {
			return err
		}
		options, err := access.Options()
		if err != nil {
			return usageError(err)
		}
		live := history.NewLive(history.Options{
			Evidence:  subscribe.Topic{Name: cfg.Kafka.EvidenceTopic, Options: options},
			Incidents: subscribe.Topic{Name: cfg.Kafka.IncidentsTopicOf(cfg.Name), Options: options},
			Memory:    int(cfg.Viewer.Memory), Patience: mcpserver.Patience, Deployment: cfg.Name,
		})
		defer live.Close()
		traffic, err := trafficlog.Open(subscribe.Topic{Name: kafka.Names(cfg.Name).TrafficTopic, Options: options})
		if err != nil {
			return err
		}
		defer traffic.Close()
		return serveMCP(cmd, mcpserver.Sources{History: live, Traffic: trafficreport.New(traffic, nil)})
	}
	return cmd
}

// serveFiles goes on past a fault in a file, as view does, unless nothing could be read.
func serveFiles(cmd *cobra.Command, settings *settings, paths []string) error {
	if len(settings.brokers) > 0 {
		return usageError(errors.New("give files or --brokers, not both"))
	}
	if slices.Contains(paths, "-") {
		return usageError(errors.New("standard input carries the protocol, so - cannot be a file"))
	}
	var held history.Files
	files := inputFiles{cmd: cmd}
	read, err := files.readPackets(paths, held.AddPacket, held.AddIncident)
	if err == nil && (read > 0 || !files.faulty) {
		err = serveMCP(cmd, mcpserver.Sources{History: &held})
	}
	return cmp.Or(err, files.result())
}

func serveMCP(cmd *cobra.Command, sources mcpserver.Sources) error {
	version, _, _ := strings.Cut(versionText(), " ")
	err := mcpserver.Serve(cmd.Context(), sources, version, cmd.InOrStdin(), cmd.OutOrStdout())
	if cmd.Context().Err() == nil {
		return err
	}
	return nil // a signal is one way to end it
}
