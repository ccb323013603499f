package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/autotune/autotune/cmd/autotune/internal/bench"
	"github.com/autotune/autotune/cmd/autotune/internal/report"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/probe"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner"
)

// The files in testdata/release list what commit 19e463b took and printed. Nothing may leave them.

func releasedLines(t *testing.T, name string) []string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", "release", name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(data)), "\n")
}

// Flags are read in order, so --help is reached only if the flag before it takes its value.
func TestReleasedFlagsAreTaken(t *testing.T) {
	for _, line := range releasedLines(t, "flags.list") {
		var stdout, stderr strings.Builder
		args := append(strings.Fields(line), "--help")
		if status := run(t.Context(), args, &stdout, &stderr); status != 0 || !strings.Contains(stdout.String(), "Usage:") {
			t.Errorf("%s: status %d: %s", line, status, stderr.String())
		}
	}
	if run(t.Context(), []string{"bench", "--budget", "soon", "--help"}, io.Discard, io.Discard) == 0 {
		t.Error("--help hides a bad flag, so this test shows nothing")
	}
}

// TestReleasedCommandsWork runs every flag. The command "fields FILE" wants the JSON just printed to
// have the fields that the file lists.
func TestReleasedCommandsWork(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: filepath.Join("testdata", "release"),
		Setup: func(env *testscript.Env) error {
			cpu, err := json.Marshal(profiles.ThisCPU())
			env.Setenv("CPU", string(cpu))
			env.Setenv("KERNEL", probe.Kernels(plans.Host())[slices.IndexFunc(probe.Kernels(plans.Host()), servesSquares)].Name)
			env.Setenv("AUTOTUNE_PROFILE", "off")
			env.Setenv("GODEBUG", os.Getenv("GODEBUG")) // it may hide features of the CPU
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "expand": expand, "fields": wantFields},
	})
}

func servesSquares(k probe.Kernel) bool {
	plan := profiles.Plan{Kernel: k.Name, KC: 1, MC: 1, NC: 1, Threads: 1}
	return plans.Check(profiles.Problem{M: 256, N: 256, K: 256}, plans.Host(), plan) == nil
}

func wantFields(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(checkFields([]byte(ts.ReadFile("stdout")), strings.Split(strings.TrimSpace(ts.ReadFile(args[0])), "\n")))
}

// Some fields come only with a gain, a cliff or a large suite, so results are also printed with every field set.
func TestReleasedFieldsOfRareResults(t *testing.T) {
	var results struct {
		Tune  tuner.Result
		Sweep report.Sweep
		Bench bench.Result
	}
	setEveryField(reflect.ValueOf(&results).Elem())
	var tune, sweep, timed bytes.Buffer
	if err := errors.Join(
		report.JSON(&tune, &results.Tune), report.SweepJSON(&sweep, &results.Sweep), report.BenchJSON(&timed, results.Bench),
	); err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]*bytes.Buffer{"tune.fields": &tune, "sweep.fields": &sweep, "bench.fields": &timed} {
		if err := checkFields(text.Bytes(), releasedLines(t, name)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func setEveryField(v reflect.Value) {
	switch {
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.Tag.Get("json") != "-" {
				setEveryField(value)
			}
		}
	case !v.CanSet():
	case v.Kind() == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		setEveryField(v.Elem())
	case v.Kind() == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		setEveryField(v.Index(0))
	case v.Kind() == reflect.Bool:
		v.SetBool(true)
	case reflect.TypeFor[int]().ConvertibleTo(v.Type()) && v.Kind() != reflect.Interface: // numbers and strings
		v.Set(reflect.ValueOf(1).Convert(v.Type()))
	}
}

// checkFields wants a JSON text to have each field, given as its path and type: ".results[].m float64".
// A path alone allows any type, and stands for a list that may be empty.
func checkFields(data []byte, want []string) error {
	var value any
	if err := json.Unmarshal(data, &value); err != nil {
		return err
	}
	got := fieldsOf("", value)
	if missing := slices.DeleteFunc(want, func(field string) bool { return slices.Contains(got, field) }); len(missing) > 0 {
		return fmt.Errorf("the JSON lacks these fields of the release: %q", missing)
	}
	return nil
}

func fieldsOf(path string, value any) (fields []string) {
	fields = []string{path}
	switch value := value.(type) {
	case map[string]any:
		for name, child := range value {
			fields = append(fields, fieldsOf(path+"."+name, child)...)
		}
	case []any:
		for _, child := range value {
			fields = append(fields, fieldsOf(path+"[]", child)...)
		}
	default:
		fields = append(fields, fmt.Sprintf("%s %T", path, value))
	}
	return fields
}
