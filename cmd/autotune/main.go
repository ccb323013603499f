// Autotune tunes matrix multiplication for this machine, and measures and explains its speed.
//
// Run "autotune help" for the subcommands. Results go to standard output and progress to standard
// error. The exit status is 0 for success, 1 for failure and 2 for wrong usage.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"github.com/spf13/pflag"

	"github.com/autotune/autotune/profiles"
)

type command struct {
	name, summary string
	run           func(context.Context, *invocation) error
}

// commands is in the order that help shows.
var commands = []command{
	{"info", "Show the CPU and measure its limits", runInfo},
	{"tune", "Find the best plans for a program or a workload, and save them", runTune},
	{"bench", "Time a workload", runBench},
	{"explain", "Say which plan a call gets, and why", runExplain},
	{"check", "Validate a profile and its match to a machine", runCheck},
	{"merge", "Make one bundle of many profiles", runMerge},
	{"diff", "Show how two profiles differ, plan by plan", runDiff},
	{"sweep", "Find performance cliffs and their causes", runSweep},
	{"ukernel", "Time bare micro-kernels", runUkernel},
}

func main() {
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(run(ctx, os.Args[1:], os.Stdout, os.Stderr))
}

// run returns the exit status.
func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		printHelp(stderr)
		return 2
	}
	switch args[0] {
	case "--version":
		fmt.Fprintln(stdout, "autotune", profiles.ThisRelease(), runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
		return 0
	case "help", "--help", "-h":
		if len(args) == 1 {
			printHelp(stdout)
			return 0
		}
		args = []string{args[1], "--help"}
	}
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == args[0] })
	if i < 0 {
		fmt.Fprintf(stderr, "autotune: unknown subcommand %q\nRun 'autotune help' for the list.\n", args[0])
		return 2
	}
	cmd := commands[i]
	err := cmd.run(ctx, newInvocation(cmd, args[1:], stdout, stderr))
	switch {
	case err == nil, errors.Is(err, pflag.ErrHelp):
		return 0
	case errors.As(err, new(usageError)):
		fmt.Fprintf(stderr, "autotune %s: %v\nRun 'autotune %[1]s --help' for usage.\n", cmd.name, err)
		return 2
	case errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	fmt.Fprintf(stderr, "autotune %s: %v\n", cmd.name, err)
	return 1
}

func printHelp(w io.Writer) {
	fmt.Fprint(w, "Autotune tunes matrix multiplication for this machine.\n\nUsage: autotune SUBCOMMAND [flags]\n\n")
	for _, c := range commands {
		fmt.Fprintf(w, "  %-8s %s\n", c.name, c.summary)
	}
	fmt.Fprint(w, `
Run 'autotune SUBCOMMAND --help' for its flags, and 'autotune --version' for the version.

A program that uses the kernels reads two variables:
  AUTOTUNE_PROFILE  a profile file or folder to use in place of the user's store, or off
  AUTOTUNE_RECORD   a file in which to count its calls, for --workload
`)
}
