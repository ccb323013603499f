package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// randomProblem returns the flags of a valid problem of any kind, often a thin one.
func randomProblem(r *rand.Rand) (flags []string, m int) {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	size := func() int { return 1 + r.IntN([]int{3, 20, 200, 2000}[r.IntN(4)]) }
	m, n, k := size(), size(), size()
	for m*n*k > 2e7 {
		m, n, k = size(), size(), size()
	}
	options := ""
	if r.IntN(3) == 0 {
		k = (k + 255) / 256 * 256
		flags = []string{"--type", pick("f32+weights", "f16", "bf16", "q4_0", "q8_0", "q4_k", "q6_k")}
	} else {
		options = pick("", "", ",batch=3", ",batch=7,shared_a", ",batch=2,shared_b", ",lda=2048", ",ldc=2001")
		flags = []string{"--type", pick("f32", "f64"), "--trans", pick("NN", "NT", "TN", "TT")}
	}
	if r.IntN(4) == 0 {
		flags = append(flags, "--fast-math")
	}
	return append(flags, "--shape", fmt.Sprintf("%dx%dx%d%s", m, n, k, options), "-t", pick("1", "2")), m
}

func TestSubcommandsTakeRandomProblems(t *testing.T) {
	r := rand.New(rand.NewPCG(32, 1))
	for range 10 {
		problem, m := randomProblem(r)
		profile := filepath.Join(t.TempDir(), "p.json")
		for _, command := range [][]string{
			{"explain", "--profile", "off"},
			{"bench", "--profile", "off", "-i", "1"},
			{"sweep", "--profile", "off", "-i", "1", "--budget", "400ms", "--vary", fmt.Sprintf("m=%d,%d", m, m+1)},
			{"tune", "-o", profile, "--budget", "500ms"},
		} {
			var stderr strings.Builder
			args := slices.Concat(command, problem)
			status := run(t.Context(), args, io.Discard, &stderr)
			outOfTime := slices.Contains(args, "--budget") && regexp.MustCompile("time ran out|nothing was tuned").MatchString(stderr.String())
			if status != 0 && (status != 1 || !outOfTime) {
				t.Errorf("%v: status %d: %s", args, status, &stderr)
			}
		}
	}
}
