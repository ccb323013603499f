//go:build linux && cgo

package main

import (
	"strings"

	"golang.org/x/sys/cpu"

	"github.com/autotune/autotune/profiles"
)

// A library is one column of the table.
type library struct {
	name      string
	ours      bool
	onRequest bool // runs only when --libs names it
	native    bool // written in C
	serial    bool // has no threads
	runs      func(job) bool
	open      func(setup) (preparer, error) // called in the library's own process

	// A library enters once for each of its settings, which is a variable as NAME=value, or ownChoice.
	// There is a list for CPUs with AVX2, one for those with AVX-512, and one to hold those to AVX2.
	avx2, avx512, held []string
}

// ownChoice is the setting that leaves the choice of kernels to the library.
const ownChoice = ""

// folders say where the shared libraries are. AOCL and IK are the libraries' own paths, since their names are
// those of BLIS and ggml.
type folders struct{ BLAS, GGML, AOCL, IK string }

// A preparer returns a library's ways of running a job. They are valid until it is called again.
type preparer func(job, operands) ([]method, error)

// A method is one way of running a job.
type method struct {
	name string
	run  func(calls int)
}

// untuned is our library with AUTOTUNE_PROFILE=off.
const untuned = "untuned"

// ikLlama chooses its instruction set when it is built.
const ikLlama = "ik_llama.cpp"

var goWithoutAVX512 = []string{"GODEBUG=cpu.avx512f=off"}

var libraries = []*library{
	{name: "tuned", ours: true, runs: anyJob, open: builtIn(prepareOurs), held: goWithoutAVX512},
	{name: untuned, ours: true, runs: anyJob, open: builtIn(prepareOurs), held: goWithoutAVX512},
	{name: "fast-math", ours: true, onRequest: true, runs: anyJob, open: openFastMath, held: goWithoutAVX512},
	{name: "gonumblas", ours: true, onRequest: true, runs: denseJob, open: builtIn(prepareGonumblas), held: goWithoutAVX512},
	{name: "prepared", ours: true, onRequest: true, runs: realJob, open: builtIn(preparePrepared), held: goWithoutAVX512},
	{
		name: "OpenBLAS", native: true, runs: denseJob, open: openBLAS("libopenblas.so"),
		held: []string{"OPENBLAS_CORETYPE=Haswell", "OPENBLAS_CORETYPE=Zen"},
	},
	{
		// By itself, BLIS runs plain C on a model that it does not know.
		name: "BLIS", native: true, runs: denseJob, open: openBLAS("libblis.so"),
		avx2:   []string{ownChoice, "BLIS_ARCH_TYPE=zen3"},
		avx512: []string{ownChoice, "BLIS_ARCH_TYPE=zen3", "BLIS_ARCH_TYPE=skx"},
		held:   []string{"BLIS_ARCH_TYPE=haswell", "BLIS_ARCH_TYPE=zen3"},
	},
	{name: "AOCL", native: true, onRequest: true, runs: denseJob, open: openAOCL, held: []string{"BLIS_ARCH_TYPE=zen3"}},
	{name: "MKL", native: true, runs: unstoredJob, open: openBLAS("libmkl_rt.so"), held: []string{"MKL_ENABLE_INSTRUCTIONS=AVX2"}},
	{name: "oneDNN", native: true, runs: oneDNNJob, open: openOneDNN, held: []string{"ONEDNN_MAX_CPU_ISA=AVX2"}},
	{
		name: "libxsmm", native: true, serial: true, runs: xsmmJob, open: openXSMM,
		avx512: []string{"LIBXSMM_TARGET=skx", "LIBXSMM_TARGET=hsw"},
		held:   []string{"LIBXSMM_TARGET=hsw"},
	},
	{name: "gomlx", onRequest: !hasSIMD(), runs: gomlxJob, open: openGoMLX, held: []string{"GOMLX_GO_SIMD_AVX512=0"}},
	{name: "gonum", runs: denseJob, open: builtIn(prepareGonum)},
	{name: "ggml", native: true, runs: ggmlJob, open: openGGML, held: []string{ggmlBuildVariable + "=libggml-cpu-haswell.so"}},
	{name: ikLlama, native: true, onRequest: true, runs: ggmlJob, open: openIK},
}

func hasAVX2() bool { return cpu.X86.HasAVX2 && cpu.X86.HasFMA }

// settings returns those with which the library enters on this CPU.
func (l *library) settings(holdToAVX2 bool) []string {
	var settings []string
	switch {
	case holdToAVX2:
		settings = l.held
	case cpu.X86.HasAVX512DQ && cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VL:
		settings = l.avx512
	case hasAVX2():
		settings = l.avx2
	}
	if settings == nil {
		return []string{ownChoice}
	}
	return settings
}

// threadCounts returns those with which the library enters under a limit.
func (l *library) threadCounts(limit int) []int {
	switch {
	case l.serial:
		return []int{1}
	case l.ours || limit == 1:
		return []int{limit}
	default:
		return []int{limit, 1}
	}
}

func anyJob(job) bool        { return true }
func denseJob(j job) bool    { return j.Op == profiles.MatMul }
func unstoredJob(j job) bool { return !j.stored() }
func realJob(j job) bool     { return !j.stored() && !j.Complex }

func libraryNamed(name string) *library {
	for _, l := range libraries {
		if strings.EqualFold(l.name, name) {
			return l
		}
	}
	return nil
}

func namesOf(libraries []*library) []string {
	var names []string
	for _, l := range libraries {
		names = append(names, l.name)
	}
	return names
}

func builtIn(p preparer) func(setup) (preparer, error) {
	return func(setup) (preparer, error) { return p, nil }
}
