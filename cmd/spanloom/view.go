package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/format/packetfile"
	"github.com/spanloom/spanloom/internal/output/candlegraph"
	"github.com/spanloom/spanloom/internal/output/history"
	"github.com/spanloom/spanloom/internal/output/report"
	"github.com/spanloom/spanloom/internal/output/viewer"
)

func newViewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "view PACKETS...",
		Short: "Turn packets into an offline page or a report",
		Long: `Turn packets, as assemble and tail --json print them, into one of:

  html      the viewer as one file, which needs no server and loads nothing
  markdown  a report on each packet
  viewer4   the candle-graph/viewer/4 payload of each packet, one a line

Only the page also shows incidents, as diagnose --json prints them. The file - is standard input.`,
		Example: `  spanloom assemble --keep-all traces.json | spanloom view - -o traces.html
  spanloom view --format markdown packets.jsonl`,
		Args: cobra.MinimumNArgs(1),
	}
	format := cmd.Flags().String("format", "html", "html, markdown or viewer4")
	path := cmd.Flags().StringP("output", "o", "", "`file` to write (default: standard output)")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("format",
		cobra.FixedCompletions([]string{"html", "markdown", "viewer4"}, cobra.ShellCompDirectiveNoFileComp)))

	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		target := &lateFile{path: *path, w: cmd.OutOrStdout()}
		out := bufio.NewWriter(target)
		view, err := viewFormat(*format, out)
		if err := errors.Join(err, target.differsFrom(paths)); err != nil {
			return usageError(err)
		}
		files := inputFiles{cmd: cmd}
		read, err := files.readPackets(paths, view.packet, view.incident)
		if err == nil && (read > 0 || !files.faulty) {
			err = errors.Join(view.finish(), out.Flush(), target.create())
		}
		if err := errors.Join(err, target.close()); err != nil {
			return err
		}
		return files.result()
	}
	return cmd
}

// readPackets passes on the packets in some files, and the incidents too unless incident is nil. It returns how many were taken.
func (f *inputFiles) readPackets(paths []string, packet func(*evidence.Packet) error, incident func(*evidence.Incident) error) (read int, err error) {
	err = f.each(paths, func(in input) error {
		taken := func(err error) error {
			if errors.Is(err, history.ErrBadID) || errors.Is(err, history.ErrBadIncident) {
				in.report(err)
				return f.cmd.Context().Err()
			}
			read++
			return cmp.Or(err, f.cmd.Context().Err())
		}
		to := packetfile.Handlers{Packet: func(p *evidence.Packet) error { return taken(packet(p)) }}
		if incident != nil {
			to.Incident = func(i *evidence.Incident) error { return taken(incident(i)) }
		}
		return packetfile.ReadAll(in, to, in.report)
	})
	if err == nil && read == 0 && !f.faulty {
		fmt.Fprintln(f.cmd.ErrOrStderr(), "spanloom: the input holds no packets; assemble writes only the flows that a policy keeps, unless it is given --keep-all")
	}
	return read, err
}

// A view is how a format takes each packet and incident, and how it ends.
type view struct {
	packet   func(*evidence.Packet) error
	incident func(*evidence.Incident) error // nil if it shows none
	finish   func() error
}

func viewFormat(name string, out io.Writer) (view, error) {
	v := view{finish: func() error { return nil }}
	switch name {
	case "html":
		var held history.Files
		v = view{held.AddPacket, held.AddIncident, func() error { return viewer.WriteFile(out, &held) }}
	case "viewer4":
		v.packet = func(p *evidence.Packet) error { return json.NewEncoder(out).Encode(candlegraph.Payload(p)) }
	case "markdown":
		separator := ""
		v.packet = func(p *evidence.Packet) error {
			fmt.Fprint(out, separator)
			separator = "\n"
			return report.Markdown(out, p)
		}
	default:
		return v, fmt.Errorf("--format is %q and must be html, markdown or viewer4", name)
	}
	return v, nil
}

// lateFile creates its file at the first write, so that unreadable input leaves an earlier result alone.
// With no path it writes to w.
type lateFile struct {
	path string
	w    io.Writer
	file *os.File
}

func (f *lateFile) Write(data []byte) (int, error) {
	if err := f.create(); err != nil {
		return 0, err
	}
	return f.w.Write(data)
}

func (f *lateFile) create() (err error) {
	if f.path != "" && f.path != "-" && f.file == nil {
		f.file, err = os.Create(f.path)
		f.w = f.file
	}
	return err
}

func (f *lateFile) close() error {
	if f.file == nil {
		return nil
	}
	return f.file.Close()
}

func (f *lateFile) differsFrom(inputs []string) error {
	output, _ := os.Stat(f.path) // one that is not there is no input
	for _, path := range inputs {
		if input, err := os.Stat(path); err == nil && os.SameFile(input, output) {
			return fmt.Errorf("--output would overwrite the input %s", path)
		}
	}
	return nil
}
