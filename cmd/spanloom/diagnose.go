package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/spanloom/spanloom/evidence"
	"github.com/spanloom/spanloom/internal/engine/offline"
	"github.com/spanloom/spanloom/internal/memory"
	"github.com/spanloom/spanloom/internal/output/report"
	"github.com/spanloom/spanloom/internal/text/prose"
)

func newDiagnoseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diagnose FILE...",
		Short: "Find the incidents in files of spans, with no broker",
		Long: `Run the engine on files (- is standard input) with each span arriving as it ends, and say what
would have been said live. It learns what is normal as it goes, so the files must begin with at
least 20 healthy requests.

It exits 0 whether or not it finds an incident. It goes on past a file or a line that it
cannot read, names it, and exits 1.`,
		Example: `  spanloom diagnose before.jsonl after.jsonl
  spanloom diagnose --json --gpu smi.csv traces.pb | jq .summary`,
		Args: cobra.MinimumNArgs(1),
	}
	settings := addConfigFlag(cmd)
	a := assembly{files: inputFiles{cmd: cmd}}
	a.addGPUFlags(cmd)
	asJSON := cmd.Flags().Bool("json", false, "write the last revision of each incident, one a line")
	revisions := cmd.Flags().Bool("revisions", false, "with --json, write every revision, in order")

	cmd.RunE = func(cmd *cobra.Command, paths []string) (err error) {
		if *revisions && !*asJSON {
			return usageError(errors.New("--revisions needs --json"))
		}
		a.cfg, err = settings.load()
		if err != nil {
			return err
		}
		found, err := a.diagnose(paths)
		if err != nil {
			return err
		}
		for _, limit := range found.Limits {
			fmt.Fprintln(cmd.ErrOrStderr(), "spanloom: warning:", limit.Effect())
		}
		for _, suspect := range found.Ignored {
			fmt.Fprintln(cmd.ErrOrStderr(), "spanloom: left out by incidents.ignore:", prose.OneLine(suspect.Summary))
		}
		out := bufio.NewWriter(cmd.OutOrStdout())
		switch {
		case *revisions:
			err = writeIncidents(out, found.Revisions)
		case *asJSON:
			err = writeIncidents(out, found.Incidents())
		default:
			report.Incidents(out, found.Incidents(), report.Counts{Flows: found.Flows, Failed: found.Failed, Ignored: len(found.Ignored)})
		}
		if err := errors.Join(err, out.Flush()); err != nil {
			return err
		}
		return a.files.result()
	}
	return cmd
}

func (a *assembly) diagnose(paths []string) (*offline.Diagnosis, error) {
	if err := memory.Check(a.cfg.Limits.Memory, 1); err != nil {
		return nil, err
	}
	e, err := a.newEngine(false)
	if err != nil {
		return nil, err
	}
	if err := a.readSamples(&e); err != nil {
		return nil, err
	}
	var recording offline.Recording
	if err := a.files.each(paths, func(in input) error { return in.tolerate(recording.Read(in, in.report)) }); err != nil {
		return nil, err
	}
	a.files.noteLogs(recording.Counts())
	plan := memory.Divide(a.cfg.Limits.Memory, 1)
	return recording.Diagnose(e, e.StageSettings(a.cfg.Incidents.Ignore, plan.Incidents))
}

func writeIncidents(w io.Writer, incidents []*evidence.Incident) error {
	encoder := json.NewEncoder(w)
	for _, in := range incidents {
		if err := encoder.Encode(in); err != nil {
			return err
		}
	}
	return nil
}
