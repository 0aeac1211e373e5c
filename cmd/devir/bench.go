package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/devir-dev/devir/internal/cli/loadgen"
)

func newBench() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure whole delegations through the real stack, in a temporary directory",
		Long: fmt.Sprintf(`Measure whole delegations, from the request until its requester has the result.

A requester and a worker connect over TCP with their own tokens. Each request is
evaluated by %d rules, and every step is synced to the disk that holds $TMPDIR.

Over nats, http and mcp, both sides use that interface. mcp is plain POSTs, and its
delegate waits for the outcome; mcp-sdk is the official Go client, with wait_for.
Over a2a the requester sends blocking messages, and the worker uses NATS. With
a2a-remote the requester uses NATS, and the worker is an A2A server that Devir calls.`, loadgen.Rules),
		Example: "  devir bench --interface http --input-size 100000 --loads 16,64",
		Args:    cobra.NoArgs,
	}
	loads := cmd.Flags().IntSlice("loads", loadgen.Loads, "the numbers of delegations to keep in flight, as a `LIST`")
	duration := cmd.Flags().Duration("duration", 3*time.Second, "how long to measure each load, after a fifth of that to warm up")
	inputSize := cmd.Flags().Int("input-size", loadgen.InputSize, "the size of each request's input, in `BYTES`")
	names := strings.Join(slices.Sorted(maps.Keys(loadgen.Interfaces)), ", ")
	name := cmd.Flags().String("interface", "nats", "the `NAME` of the interface to call through: "+names)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		startGCTuning()
		if len(*loads) == 0 || slices.Min(*loads) < 1 || *duration <= 0 || *inputSize < 1 {
			return newUsageError("--loads, --duration and --input-size must be above zero")
		}
		via, known := loadgen.Interfaces[*name]
		if !known {
			return newUsageError("--interface must be one of %s", names)
		}
		out := getProgressWriter(cmd)
		fmt.Fprintf(out, "%9s  %10s  %11s  %11s\n", "IN FLIGHT", "PER SECOND", "MEDIAN", "P99")
		var results []loadgen.Result
		for _, inFlight := range *loads {
			r, err := loadgen.Measure(cmd.Context(), via, inFlight, *inputSize, *duration)
			if err != nil {
				return fmt.Errorf("at %d in flight: %w", inFlight, err)
			}
			fmt.Fprintf(out, "%9d  %10.0f  %8.1f ms  %8.1f ms\n", r.InFlight, r.Rate, r.MedianMS, r.P99MS)
			if r.MedianMS > float64(duration.Milliseconds())/4 {
				fmt.Fprintln(cmd.ErrOrStderr(), "That load had too few rounds for a true rate: raise --duration.")
			}
			results = append(results, r)
		}
		return printOutput(cmd, results, func(io.Writer, []loadgen.Result) {})
	}
	return cmd
}
