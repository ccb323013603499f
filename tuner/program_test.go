package tuner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/trials"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/profiles/profilestore"
)

// These tests tune the test binary, which acts as a user's program when it is given "act" and a role.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "act" {
		os.Exit(m.Run())
	}
	if err := act(os.Args[2], os.Args[3:]); err != nil {
		fmt.Println("\x1b[31m" + err.Error())
		os.Exit(3)
	}
}

func actor(role ...string) []string { return append([]string{os.Args[0], "act"}, role...) }

func act(role string, args []string) error {
	switch role {
	case "short":
		return multiply(200)
	case "idle":
		return nil
	case "failing": // once the file exists
		if _, err := os.Stat(args[0]); err == nil {
			return errors.New("out of luck")
		}
		return multiply(200)
	case "once":
		if _, err := os.Stat(args[0]); err == nil {
			return nil
		}
		return errors.Join(multiply(200), os.WriteFile(args[0], nil, 0o600))
	case "older": // which knows only of records
		return os.WriteFile(os.Getenv("AUTOTUNE_RECORD"), nil, 0o600)
	case "parent":
		signal.Ignore(syscall.SIGTERM)
		return exec.Command(os.Args[0], "act", "server", args[0]).Run()
	}
	// A server notes that it is asked to stop, and goes on, writing to a file for as long as it lives.
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGTERM)
	log, err := os.Create(args[0])
	for end := time.Now().Add(5 * time.Minute); err == nil && time.Now().Before(end); { // in case the test is killed
		_, err = fmt.Fprint(log, len(asked))
		err = errors.Join(err, multiply(2))
	}
	return err
}

// multiply makes so many calls of varying size on an engine of its own, and checks their results.
func multiply(calls int) error {
	const n = 100
	e := kernels.NewEngine(kernels.Config{Threads: 1})
	ones, out := slices.Repeat([]float32{1}, n*n), make([]float32, n*n)
	for i := range calls {
		m := 65 + i/4%8
		clear(out)
		kernels.Gemm(e, 1, kernels.Dense(m, n, ones), kernels.Dense(n, n, ones), 0, kernels.Dense(m, n, out))
		if slices.Min(out[:m*n]) != n || slices.Max(out[:m*n]) != n {
			return errors.New("a wrong result")
		}
	}
	return nil
}

// tuneUntil tunes a command until a condition holds, which it looks at after each batch.
func tuneUntil(t *testing.T, args []string, o Options, done func() bool) (*ProgramResult, error) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.Budget = 10 * time.Minute
	o.Progress = func() {
		if done() {
			cancel()
		}
	}
	return TuneProgram(ctx, args, o)
}

func TestAShortCommandIsRunAgainAndItsCallsAreOnTrial(t *testing.T) {
	tried := map[profiles.Plan]bool{}
	o := Options{Trial: func(trial Trial) { tried[trial.Plan] = trial.InProgram }}
	result, err := tuneUntil(t, actor("short"), o, func() bool { return len(tried) > 20 })
	if !errors.Is(err, context.Canceled) || !result.Interrupted || result.Runs < 2 || result.Searched != 1 || result.Calls < 200 ||
		result.ProductShare <= 0 || result.ProductShare > 1 || !result.LoadsNoProfile {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestAWholeRunSaysHowMuchItsEntriesCover(t *testing.T) {
	for budget := 3 * time.Second; ; budget *= 2 {
		result, err := TuneProgram(t.Context(), actor("short"), Options{Budget: budget})
		if result == nil && budget < time.Minute {
			continue // the machine is so busy that the program did not start in time
		}
		if err != nil || result.Interrupted || (result.Covered > 0) != (len(result.Ranges) > 0) || result.Covered > 1.001 {
			t.Errorf("got %+v, %v", result, err)
		}
		return
	}
}

// The stored plan is far slower than the heuristic's, so this needs no quiet machine.
func TestAFailingCommandLosesNothingThatWasConfirmed(t *testing.T) {
	folder := t.TempDir()
	path, poison := filepath.Join(folder, "profile.json"), filepath.Join(folder, "poison")
	shape := func(m int) profiles.Shape { return profiles.Shape{Problem: profiles.Problem{M: m, N: 100, K: 100}} }
	poor := profiles.NewEntry(profiles.RangeOf(shape(65), shape(72)), 1)
	poor.Plan = new(heuristicOf(shape(72).Problem))
	if strings.Contains(poor.Plan.Kernel, "-go-") {
		t.Skip("the portable kernel is about as slow with any plan")
	}
	if err := poor.Plan.Set("mc=1 nc=1 pack-a pack-b rows-first"); err != nil {
		t.Fatal(err)
	}
	if _, err := profilestore.Update(path, func(b *profiles.Bundle) { b.For(profiles.ThisCPU()).Put(poor) }); err != nil {
		t.Fatal(err)
	}

	var concluded *ProgramResult
	for batches := 30; concluded == nil; batches *= 2 {
		steps := 0
		result, err := tuneUntil(t, actor("failing", poison), Options{Path: path}, func() bool {
			steps++
			return steps == batches && os.WriteFile(poison, nil, 0o600) != nil
		})
		if result == nil || err == nil || !strings.Contains(err.Error(), "exit status 3") || !strings.Contains(err.Error(), "\n   [31mout of luck") {
			t.Fatalf("got %+v, %q", result, err)
		}
		if e, _ := saved(t, path).Lookup(shape(70), 1); e.Choice() != poor.Choice() {
			concluded = result
		} else if err := os.Remove(poison); err != nil || batches > 500 {
			t.Fatalf("the poor plan is still saved after %d batches: %v", batches, err)
		}
	}
}

func TestAServerIsAskedToStopAndThenKilledWithItsParent(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("it has no signals")
	}
	t.Run("in one group", func(t *testing.T) { checkStopped(t, actor("parent")) })
	t.Run("in a group of its own", func(t *testing.T) {
		if _, err := exec.LookPath("timeout"); err != nil {
			t.Skip(err)
		}
		checkStopped(t, append([]string{"sh", "-c", `timeout 300 "$@"; exit`, "sh"}, actor("server")...))
	})
}

func checkStopped(t *testing.T, server []string) {
	t.Helper()
	log, timed := filepath.Join(t.TempDir(), "log"), false
	result, err := tuneUntil(t, append(server, log), Options{Trial: func(Trial) { timed = true }}, func() bool { return timed })
	if !errors.Is(err, context.Canceled) || result.Runs != 1 {
		t.Fatalf("got %+v, %v", result, err)
	}
	for last, tries := "", 0; ; tries++ {
		text, _ := os.ReadFile(log)
		if string(text) == last && strings.HasSuffix(last, "1") {
			return
		}
		if tries == 50 {
			t.Fatalf("the server still writes, or was never asked to stop: …%s", last[len(last)-1:])
		}
		last = string(text)
		time.Sleep(200 * time.Millisecond)
	}
}

func TestACommandThatCannotBeTunedIsToldWhy(t *testing.T) {
	commands := map[string][]string{
		"multiplied nothing that tuning can change": actor("idle"),
		"cannot run the command":                    {filepath.Join(t.TempDir(), "missing")},
		"failed in run 1: exit status 3":            actor("failing", os.Args[0]),
	}
	if runtime.GOOS != "windows" {
		commands["older release"] = append([]string{"env", trials.Variable + "="}, actor("older")...)
		commands["started no program that imports the kernels"] = []string{"true"}
	}
	for want, args := range commands {
		path := filepath.Join(t.TempDir(), "profile.json")
		result, err := TuneProgram(t.Context(), args, Options{Budget: time.Hour, Path: path})
		if _, missing := os.Stat(path); result != nil || err == nil || !strings.Contains(err.Error(), want) || missing == nil {
			t.Errorf("got %+v and %v, want %q and no file", result, err, want)
		}
	}
}

func TestACommandThatStopsMultiplyingIsNotRunForEver(t *testing.T) {
	result, err := TuneProgram(t.Context(), actor("once", filepath.Join(t.TempDir(), "done")), Options{Budget: time.Hour})
	if err == nil || !strings.Contains(err.Error(), "every time") || result.Runs != 1+mostEmptyRuns {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestABudgetThatEndsBeforeTheFirstCallIsNamedAsTheCause(t *testing.T) {
	if _, err := TuneProgram(t.Context(), actor("short"), Options{Budget: time.Nanosecond}); err == nil || !strings.Contains(err.Error(), "raise --budget") {
		t.Errorf("got %v", err)
	}
}
