// Verify measures what a profile gains on the dense products of a workload, as a program would find it. It
// shares no timing code with the tuner: cold operands rotate through more memory than the caches hold.
//
//	go run ./bench/verify -t 1 profile.json shapes.csv
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"math/rand/v2"
	"time"
	"unsafe"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner/workload"
)

// A shape's gain is the median over so many passes through the workload, of the median over so many pairs.
const passes, pairs = 7, 6

func main() {
	threads := flag.Int("t", 1, "thread limit")
	warm := flag.Bool("warm", false, "repeat each call on the same operands")
	flag.Parse()
	if flag.NArg() != 2 {
		log.Fatal("usage: verify [-t N] [-warm] PROFILE WORKLOAD")
	}
	untuned := kernels.NewEngine(kernels.Config{Threads: *threads})
	tuned := kernels.NewEngine(kernels.Config{Threads: *threads})
	if err := tuned.Load(flag.Arg(0), profiles.Exact); err != nil {
		log.Fatal(err)
	}
	w, err := workload.Load(flag.Arg(1), workload.Options{})
	if err != nil {
		log.Fatal(err)
	}
	poolBytes := max(2*profiles.ThisCPU().L3.Bytes, 256<<20)
	inputs, outputs := newPool(poolBytes), newPool(poolBytes)
	gains := make([][]float64, len(w.Items))
	for range passes {
		for i, item := range w.Items {
			switch p := item.Problem; {
			case p.Op != profiles.MatMul || p.HalfB() || tuned.Explain(p).Plan == untuned.Explain(p).Plan:
				gains[i] = []float64{1}
			case p.Type == profiles.F64:
				gains[i] = append(gains[i], gain(untuned, tuned, caller[float64](p, inputs, outputs, *warm)))
			default:
				gains[i] = append(gains[i], gain(untuned, tuned, caller[float32](p, inputs, outputs, *warm)))
			}
		}
	}

	var sum float64
	var changed, slower, stated, held int
	for i, item := range w.Items {
		g, x := paired.Median(gains[i]), tuned.Explain(item.Problem)
		if len(gains[i]) == 1 {
			continue
		}
		fmt.Printf("%.3f  %v", g, item.Problem)
		sum += math.Log(g)
		changed++
		if g < 1/1.05 {
			slower++
		}
		if e := x.Entry; e != nil && e.Measured.Gain > 0 {
			fmt.Printf(", stated %.3f to %.3f", e.Measured.Low, e.Measured.High)
			stated++
			if e.Measured.Low <= g && g <= e.Measured.High {
				held++
			}
		}
		fmt.Println()
	}
	fmt.Printf("geometric mean %.3f on %d shapes; %d have another plan, %d are over 5%% slower; %d of %d intervals hold\n",
		math.Exp(sum/float64(len(w.Items))), len(w.Items), changed, slower, held, stated)
}

// gain returns the median ratio of the times of two engines, which take turns.
func gain(untuned, tuned *kernels.Engine, call func(*kernels.Engine)) float64 {
	seconds := func(e *kernels.Engine) (each float64) {
		for range 2 { // the first stretch wakes the workers
			start, calls := time.Now(), 0
			for batch := 1; time.Since(start) < 300*time.Microsecond; batch *= 2 {
				calls += batch
				for range batch {
					call(e)
				}
			}
			each = time.Since(start).Seconds() / float64(calls)
		}
		return each
	}
	var ratios []float64
	for range pairs / 2 {
		a := seconds(untuned)
		b := seconds(tuned)
		c := seconds(tuned)
		d := seconds(untuned)
		ratios = append(ratios, a/b, d/c)
	}
	return paired.Median(ratios)
}

// A pool hands out its memory in turn. Its values are ordinary as float32 and as float64.
type pool struct {
	memory []float32
	next   int
}

func newPool(bytes int) *pool {
	p := &pool{memory: make([]float32, bytes/4)}
	for i := range p.memory {
		p.memory[i] = 0.5 + rand.Float32()
	}
	return p
}

// take returns n values from the start of some cache line, pages after the last.
func take[T kernels.Float](p *pool, n int) []T {
	step := (n*int(unsafe.Sizeof(T(0)))/4 + 2048 + rand.IntN(1024)) &^ 15
	if p.next+step > len(p.memory) {
		p.next = 0
	}
	p.next += step
	return unsafe.Slice((*T)(unsafe.Pointer(&p.memory[p.next-step:][:step][0])), n)
}

func caller[T kernels.Float](p profiles.Problem, inputs, outputs *pool, warm bool) func(*kernels.Engine) {
	view := func(from *pool, rows, cols int, transposed bool) kernels.Matrix[T] {
		if transposed {
			return kernels.Dense(cols, rows, take[T](from, rows*cols)).T()
		}
		return kernels.Dense(rows, cols, take[T](from, rows*cols))
	}
	next := func() (a, b, c kernels.Matrix[T]) {
		return view(inputs, p.M, p.K, p.TransA), view(inputs, p.K, p.N, p.TransB), view(outputs, p.M, p.N, false)
	}
	a, b, c := next()
	return func(e *kernels.Engine) {
		if !warm {
			a, b, c = next()
		}
		kernels.Gemm(e, 1, a, b, 0, c)
	}
}
