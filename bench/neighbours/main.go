// Neighbours looks for the library's own cliffs. It times every public entry point on odd sizes, strides and
// alignments, each beside the next larger round size with dense, aligned operands, and gonum's routines beside
// stock gonum too. It prints the worst ratios of times, on one thread.
//
//	go run ./bench/neighbours -match Gemv
package main

import (
	"cmp"
	"flag"
	"fmt"
	"regexp"
	"runtime"
	"slices"
	"time"

	"gonum.org/v1/gonum/blas/gonum"

	"github.com/autotune/autotune/kernels/gonumblas"
	"github.com/autotune/autotune/search/paired"
)

// A round size is a multiple of this.
const roundness = 16

var oddSizes = []int{1, 2, 3, 5, 7, 11, 15, 17, 23, 31, 33, 47, 63, 65, 100, 120, 127, 129, 255, 511}

// A finding is how many times as long a call takes as another.
type finding struct {
	entry, call string
	ratio       float64
}

func main() {
	match := flag.String("match", "", "take only the entry points whose names match this `regexp`")
	shown := flag.Int("n", 30, "print so many `rows` of each list")
	flag.Parse()
	runtime.GOMAXPROCS(1)
	wanted := regexp.MustCompile(*match)
	var ofRound, ofStock []finding
	for _, e := range entries() {
		if wanted.MatchString(e.name) {
			ofRound = append(ofRound, e.besideRound()...)
			ofStock = append(ofStock, e.besideStock()...)
		}
	}
	printWorst("the next round size", ofRound, 1.35, *shown)
	printWorst("stock gonum", ofStock, 1.1, *shown)
}

func (e entry) besideRound() (findings []finding) {
	ours := gonumblas.Implementation{}
	compare := func(odd layout) {
		round := layout{n: (odd.n + roundness - 1) / roundness * roundness}
		findings = append(findings, finding{e.name, odd.String(), ratio(e.prepare(odd, ours), e.prepare(round, ours))})
	}
	for _, n := range oddSizes {
		compare(layout{n: n})
	}
	for _, n := range []int{16, 64, 256} {
		compare(layout{n: n, padding: 1})
		compare(layout{n: n, offset: 1})
	}
	return findings
}

func (e entry) besideStock() (findings []finding) {
	if !e.inGonum {
		return nil
	}
	for _, n := range oddSizes {
		l := layout{n: n}
		findings = append(findings, finding{e.name, l.String(), ratio(e.prepare(l, gonumblas.Implementation{}), e.prepare(l, gonum.Implementation{}))})
	}
	return findings
}

// ratio returns the median ratio of the times of two calls, which take turns.
func ratio(call, other func()) float64 {
	const pairs, sample = 7, 100 * time.Microsecond
	seconds := func(f func()) float64 {
		f()
		start, calls := time.Now(), 0
		for batch := 1; time.Since(start) < sample; batch *= 2 {
			for range batch {
				f()
			}
			calls += batch
		}
		return time.Since(start).Seconds() / float64(calls)
	}
	var ratios []float64
	for range pairs {
		ratios = append(ratios, seconds(call)/seconds(other))
	}
	return paired.Median(ratios)
}

// printWorst prints the worst call of each entry point that has any over a limit.
func printWorst(beside string, findings []finding, limit float64, shown int) {
	slices.SortFunc(findings, func(a, b finding) int { return cmp.Compare(b.ratio, a.ratio) })
	over := map[string]int{}
	var worst []finding
	total := 0
	for _, f := range findings {
		if f.ratio <= limit {
			break
		}
		if over[f.entry] == 0 {
			worst = append(worst, f)
		}
		over[f.entry]++
		total++
	}
	fmt.Printf("%d of %d calls take over %g× the time of %s.\n", total, len(findings), limit, beside)
	for _, f := range worst[:min(shown, len(worst))] {
		fmt.Printf("%6.2f×  %s, %s; %d over\n", f.ratio, f.entry, f.call, over[f.entry])
	}
}
