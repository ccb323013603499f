// Peers times this project's kernels beside gonum, gomlx, OpenBLAS, BLIS, MKL, oneDNN, libxsmm and ggml,
// and prints a Markdown table for each thread limit.
//
// Usage:
//
//	go run . --workload FILE --blas DIR --ggml DIR
//	go run . --draw 100 --seed 7 --blas DIR
//
// Each library runs in a process of its own, and all but the one being timed are stopped, because
// their threads spin. All map the same operands, so data, alignment and pages are equal. A peer
// has a candidate for each way of running a problem (gemm or gemv, plain or repacked weights, one
// thread or the limit), and its best counts. Every candidate's result is checked before it is timed.
//
// Candidates take turns in interleaved rounds. A turn is one batch of calls to warm up and one that is
// timed, whatever cache state the workload names. The loop over a C library's calls is in C. With --cold
// it is single calls on evicted operands. Peers that are far behind the fastest leave early; ratios come from paired rounds with those that stay.
//
// The command needs Linux and cgo.
package main
