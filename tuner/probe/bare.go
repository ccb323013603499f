package probe

import (
	"fmt"
	"math/rand/v2"
	"unsafe"

	"github.com/autotune/autotune/internal/loops"
	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/internal/scratch"
	"github.com/autotune/autotune/profiles"
)

// Kernel describes a micro-kernel.
type Kernel struct {
	Name, ISA  string
	Type       profiles.Type
	Rows, Cols int
	// Unit is the number of columns that cost as much as one: a vector, or a panel of weights.
	Unit int
	// Chain is the number of terms along K that are summed before the sum is added to C.
	Chain int
}

// Kernels returns the micro-kernels for products that a CPU can run.
func Kernels(cpu profiles.CPU) []Kernel {
	var list []Kernel
	for _, k := range micro.Kernels {
		if k.Form != micro.Elementwise && k.Form != micro.Small && k.ISA.RunsOn(&cpu) {
			list = append(list, Kernel{k.Name, k.ISA.Name, k.Type, k.Rows, k.Cols, k.Unit, k.Chain()})
		}
	}
	return list
}

// Bare is one micro-kernel over one block of packed operands.
type Bare struct {
	// Run multiplies the block, with no packing and no dispatch.
	Run func()
	// KC, MC and NC are the size of the block, after rounding.
	KC, MC, NC int
	// Flops is the number of operations in a run.
	Flops float64
	// BytesA, BytesB and BytesC are the sizes of the operands.
	BytesA, BytesB, BytesC int
}

// NewBare fills a block with random values. mc and nc are rounded up to whole tiles, and kc to whole
// steps of a weight format.
func NewBare(kernel string, kc, mc, nc int) (Bare, error) {
	const maxElements = 1 << 26
	k, cpu := micro.Lookup(kernel), plans.Host()
	switch {
	case k == nil || k.Form == micro.Elementwise || k.Form == micro.Small:
		return Bare{}, fmt.Errorf("there is no micro-kernel %q", kernel)
	case !k.ISA.RunsOn(&cpu):
		return Bare{}, fmt.Errorf("this CPU cannot run %s", kernel)
	case min(kc, mc, nc) < 1 || kc > maxElements/max(mc, nc) || mc > maxElements/nc:
		return Bare{}, fmt.Errorf("kc, mc and nc must be positive, and no operand larger than %d elements", maxElements)
	}
	mc, nc = schedule.RoundUp(mc, k.Rows), schedule.RoundUp(nc, k.Cols)
	p := profiles.Problem{M: mc, N: nc, K: kc, Type: k.Type}
	_, size := k.Type.Block()
	a, b := loops.Matrix{Col: size}, loops.Matrix{Row: k.Cols * size, Col: kc * size}
	stepsA := kc
	switch layout := micro.LayoutOf(k.Type); k.Form {
	case micro.Dot:
		p.K = max(kc, lineBytes/size)
		b.Row, b.Col, stepsA = size, p.K*size, p.K
	case micro.Panels:
		p.Op, p.K, size = profiles.Weights, layout.Padded(kc), 4
		a.Col, stepsA = size, p.K
		b.Row, b.Col = layout.StepBytes, p.K>>layout.Shift*layout.StepBytes/micro.PanelCols
		if k.MultipliesPairs() {
			a.Col = 2
		} else if micro.Quantised(k.Type) {
			a.Col, stepsA = int(unsafe.Sizeof(micro.Block{})), p.K/len(micro.Block{}.Q)
		}
	}
	if k.Winograd != nil {
		p.K = min(kc, k.Chain())
		stepsA = p.K + micro.Trailer
		b.Col = stepsA * size
	}
	a.Row = ((stepsA*a.Col+lineBytes-1)/lineBytes | 1) * lineBytes
	c := loops.Matrix{Row: nc * size, Col: size}
	bare := Bare{Flops: 2 * float64(mc) * float64(nc) * float64(p.K), BytesA: mc * a.Row, BytesB: nc * b.Col, BytesC: mc * c.Row}
	bare.KC, bare.MC, bare.NC = p.K, mc, nc
	a.Data, b.Data, c.Data = ordinary(bare.BytesA), ordinary(bare.BytesB), ordinary(bare.BytesC)
	whole := plans.Schedule(profiles.Shape{Problem: p}, profiles.Plan{Kernel: kernel, KC: max(p.K, k.Chain()), MC: mc, NC: nc, Threads: 1})
	bare.Run = loops.Bare(&whole, a, b, c)
	return bare, nil
}

// ordinary returns random memory that holds normal numbers below 2 in every format.
func ordinary(size int) unsafe.Pointer {
	memory := scratch.Allocate(size)
	for i := range memory {
		memory[i] = byte(rand.Uint32())
		if i%2 == 1 {
			memory[i] |= 0x3f // the top of a small exponent, in each type
			memory[i] &^= 0x40
		} else {
			memory[i] |= 2 // MXFP4's scales below that are subnormal
		}
	}
	return unsafe.Pointer(&memory[0])
}
