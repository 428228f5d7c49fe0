package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/spanloom/spanloom/internal/app/config"
	"github.com/spanloom/spanloom/internal/app/instance"
)

type runFlags struct {
	demo, gpuAgent   bool
	stateDir, listen string
	untilEnd, pprof  bool
}

func newRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the processor",
		Long: `Read spans and GPU samples from Kafka and publish evidence packets. Start as many
instances under one name as the load needs; they share the work.

With no brokers it starts an embedded broker and an OTLP receiver, so that an
application needs only its usual OTLP endpoint.`,
		Example: `  spanloom run --demo
  spanloom run --brokers kafka:9092 --state-dir /var/lib/spanloom
  spanloom run --config spanloom.yaml --until-end`,
		Args: cobra.NoArgs,
	}
	settings := addKafkaFlags(cmd)
	defaults := config.Default()
	var f runFlags
	cmd.Flags().StringVar(&f.stateDir, "state-dir", "", "`folder` for held spans and the embedded broker (default "+defaults.StateDir+")")
	cmd.Flags().StringVar(&f.listen, "listen", "", "`address` of /metrics, /healthz, /readyz and the viewer (default "+defaults.Listen+")")
	cmd.Flags().BoolVar(&f.untilEnd, "until-end", false, "read the input to its end, judge every flow, and exit")
	cmd.Flags().BoolVar(&f.demo, "demo", false, "also send the traffic of a small AI service, and print its packets")
	cmd.Flags().BoolVar(&f.gpuAgent, "gpu-agent", false, "also poll this machine's nvidia-smi, as gpu-agent does")
	cmd.Flags().BoolVar(&f.pprof, "pprof", false, "serve Go's profiles under /debug/pprof/")
	cmd.MarkFlagsMutuallyExclusive("demo", "until-end")
	cobra.CheckErr(cmd.MarkFlagDirname("state-dir"))

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := settings.load(func(c *config.Config) {
			c.StateDir, c.Listen, c.Pprof = cmp.Or(f.stateDir, c.StateDir), cmp.Or(f.listen, c.Listen), f.pprof || c.Pprof
		})
		if err != nil {
			return err
		}
		in, err := instance.Start(cmd.Context(), cfg)
		if err != nil {
			return unlessStopped(cmd.Context(), err)
		}
		if os.Getenv("GOMEMLIMIT") == "" {
			debug.SetMemoryLimit(int64(in.Memory.Heap()))
		}
		if os.Getenv("GOGC") == "" {
			debug.SetGCPercent(125) // most garbage is fetched bytes, and the limit above bounds the heap
		}
		announce(in)
		defer slog.Info("stopped")
		return errors.Join(f.serve(cmd.Context(), in, cmd.OutOrStdout()), in.Close())
	}
	return cmd
}

// serve runs the processor and whatever the flags ask for beside it, until a signal or the first failure.
func (f runFlags) serve(ctx context.Context, in *instance.Instance, out io.Writer) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	group, running := errgroup.WithContext(running)
	group.Go(func() error { return in.Processor.Run(running) })
	if f.demo {
		group.Go(func() error { return runDemo(running, in, out) })
	}
	if f.gpuAgent {
		group.Go(func() error {
			sampleGPUs(running, in.Config.Kafka)
			return nil
		})
	}
	if f.untilEnd {
		group.Go(func() error {
			defer stop()
			if err := in.Drain(running); ctx.Err() == nil {
				return err
			}
			return errors.New("stopped before the end of the input; the next run carries on from here")
		})
	}
	return group.Wait()
}

func announce(in *instance.Instance) {
	about := []any{"version", versionText(), "name", in.Config.Name, "brokers", in.Config.Kafka.Brokers, "shards", in.Config.Kafka.Shards, "http", in.HTTPAddr}
	if in.Receiver != nil {
		about = append(about, "otlp_grpc", in.Receiver.GRPCAddr(), "otlp_http", in.Receiver.HTTPAddr())
	}
	slog.Info("started", about...)
}

// unlessStopped returns err, unless a signal was its cause.
func unlessStopped(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
