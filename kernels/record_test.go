package kernels

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/autotune/autotune/internal/recorder"
	"github.com/autotune/autotune/profiles"
)

const recordedRounds = 500

// TestRecordedProgram is the program that the tests below record. It multiplies, says so, and waits
// for its input to end.
func TestRecordedProgram(t *testing.T) {
	if os.Getenv("RECORDED_PROGRAM") == "" {
		t.Skip("other tests run this in a process of its own")
	}
	for range recordedRounds {
		MatMul(Strided(5, 6, 9, make([]float64, 45)), Dense(5, 7, make([]float64, 35)), Dense(6, 7, make([]float64, 42)).T())
	}
	fmt.Println("multiplied")
	if _, err := io.Copy(io.Discard, os.Stdin); err != nil {
		t.Error(err)
	}
}

func recordedProgram(t *testing.T, path string) *exec.Cmd {
	t.Helper()
	if testing.Short() {
		t.Skip("an emulated test cannot start itself")
	}
	program := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestRecordedProgram$")
	program.Env = append(os.Environ(), "RECORDED_PROGRAM=1", "AUTOTUNE_PROFILE=off", "AUTOTUNE_RECORD="+path, "GORACE=atexit_sleep_ms=0")
	return program
}

func TestRecordIsSharedAndSurvivesKills(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "calls.record")
	var kills []func()
	for range 3 {
		program := recordedProgram(t, path)
		_, err := program.StdinPipe() // held open, so the program cannot end by itself
		must(err)
		output, err := program.StdoutPipe()
		must(err)
		must(program.Start())
		kills = append(kills, func() {
			_, err := bufio.NewReader(output).ReadString('\n')
			must(err)
			must(program.Process.Kill())
			if program.Wait() == nil {
				t.Error("the program ended before it was killed")
			}
		})
	}
	for _, kill := range kills {
		kill()
	}
	must(recordedProgram(t, path).Run())

	data, err := os.ReadFile(path)
	must(err)
	got, err := profiles.ReadRecord(bytes.NewReader(data))
	must(err)
	want := []profiles.Call{{
		Problem: profiles.Problem{M: 5, N: 6, K: 7, Type: profiles.F64, TransB: true},
		StrideA: 7, StrideB: 7, StrideC: 9, Count: 4 * recordedRounds,
	}}
	if !slices.Equal(got.Calls, want) {
		t.Errorf("recorded %+v, want %+v", got.Calls, want)
	}
}

func TestUnusableRecordWarnsOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "no such folder", "calls.record")
	output, err := recordedProgram(t, path).CombinedOutput()
	if err != nil || strings.Count(string(output), "AUTOTUNE_RECORD") != 1 || !strings.Contains(string(output), "no such folder") {
		t.Errorf("got %v and output %q, want success and one warning that names the file", err, output)
	}
}

// BenchmarkRecordOverhead alternates batches with and without recording, and reports the median pair.
func BenchmarkRecordOverhead(b *testing.B) {
	const n, batch = 64, 50
	r, err := recorder.Open(filepath.Join(b.TempDir(), "calls.record"))
	if err != nil {
		b.Fatal(err)
	}
	wasRecorder, wasRecording := callRecorder, recording
	callRecorder = r
	b.Cleanup(func() {
		callRecorder, recording = wasRecorder, wasRecording
		if err := r.Close(); err != nil {
			b.Error(err)
		}
	})

	random := rand.New(rand.NewPCG(1, 2))
	values := make([]float32, 3*n*n)
	for i := range values {
		values[i] = random.Float32()
	}
	engine := NewEngine(Config{Threads: 1})
	defer engine.Close()
	x, y, z := Dense(n, n, values[:n*n]), Dense(n, n, values[n*n:2*n*n]), Dense(n, n, values[2*n*n:])
	timeBatch := func(on bool) float64 {
		recording = on
		start := time.Now()
		for range batch {
			Gemm(engine, 1, x, y, 0, z)
		}
		return time.Since(start).Seconds()
	}

	var ratios []float64
	for b.Loop() {
		ratios = append(ratios, timeBatch(true)/timeBatch(false))
	}
	slices.Sort(ratios)
	b.ReportMetric(100*(ratios[len(ratios)/2]-1), "%overhead")
	b.ReportMetric(0, "ns/op")
}
