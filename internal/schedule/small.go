package schedule

import (
	"math/bits"

	"github.com/autotune/autotune/internal/micro"
)

// A SmallRoute says how a small product goes. Its bits can be combined.
type SmallRoute uint8

// The bits of a small route.
const (
	// SeveralCalls of assembly cover the product, and perhaps copies are made for them.
	SeveralCalls SmallRoute = 1 << iota
	// SmallSwap computes Cᵀ = Bᵀ·Aᵀ.
	SmallSwap
	// SmallDots sums in the Dot form.
	SmallDots

	// OneCall of assembly takes the whole product, with all its operands in place.
	OneCall SmallRoute = 0
)

// smallRows is the height from which a small product's tiles get no narrower.
const smallRows = 4

// leastStraightRows is the height from which [micro.Family.Straight] is worth the longer way to it.
const leastStraightRows = 25

// A SmallRule chooses the route of the products that [IsSmall] names, for one kernel. Such a product is over before
// a cost model could rank a single plan, so the rule needs no memory and takes a few nanoseconds.
type SmallRule struct {
	// Size is that of an element.
	Size      int
	laneShift int
	// Outer is the family of that form, whose tiles the small ones are like.
	Outer *micro.Family
	// widest is the most columns of a tile, by its rows.
	widest [smallRows + 1]int
}

var smallRules = func() map[*micro.Kernel]*SmallRule {
	rules := map[*micro.Kernel]*SmallRule{}
	for _, k := range micro.Kernels {
		if k.Form != micro.Small {
			continue
		}
		_, size := k.Type.Block()
		rule := &SmallRule{Size: size, laneShift: bits.TrailingZeros(uint(k.Unit)), Outer: k.Sibling(micro.Outer).Family}
		for rows := range rule.widest {
			rule.widest[rows] = k.Widest(rows)
		}
		rules[k] = rule
	}
	return rules
}()

// SmallRuleOf returns the rule of a kernel of the Small form, and nil for any other.
func SmallRuleOf(k *micro.Kernel) *SmallRule { return smallRules[k] }

// Widest returns the most columns of a tile, in a product of so many rows.
func (r *SmallRule) Widest(rows int) int { return r.widest[min(rows, smallRows)] }

// PlainlyOneCall reports whether [SmallRule.Route] is sure to return [OneCall]. It is short enough to be
// inlined, which spares the shortest products the rest of the rule.
func (r *SmallRule) PlainlyOneCall(p *micro.SmallArgs) bool {
	return p.K < LeastDotDepth && p.Rows <= 2*smallRows && p.BCol == r.Size && p.Cols <= r.widest[smallRows]
}

// Route chooses how to run a product. The transposes are those of its problem.
func (r *SmallRule) Route(p *micro.SmallArgs, transA, transB bool) SmallRoute {
	m, n, k := p.Rows, p.Cols, p.K
	if k >= LeastDotDepth {
		switch dot, swap := deepUsesDot(m, n, k, transA, transB, r.Size); {
		case swap:
			return SmallDots | SmallSwap
		case dot:
			return SmallDots
		}
	}
	inPlace := p.BCol == r.Size || n == 1
	idlesLanes := m > 2*smallRows && n>>r.laneShift == 0
	if (!inPlace || idlesLanes) && r.swapPays(p, inPlace) {
		return SeveralCalls | SmallSwap
	}
	straightPays := m >= leastStraightRows && r.Outer.GoesStraight(n, k) && r.Outer.HoldsB(n, k)
	if inPlace && n <= r.Widest(m) && k <= micro.OuterChain && !straightPays {
		return OneCall
	}
	return SeveralCalls
}

// swapPays compares Cᵀ = Bᵀ·Aᵀ with the product as it is, by counts of vector instructions.
func (r *SmallRule) swapPays(p *micro.SmallArgs, inPlace bool) bool {
	m, n, k := p.Rows, p.Cols, p.K
	vectors := func(values int) int { return (values-1)>>r.laneShift + 1 }
	saved := (m*vectors(n) - n*vectors(m)) * (k + 1) // an FMA for each step, and a store
	if r.Outer.SharesVectors(m, n) {
		saved -= m * k * 3 / 8 // of the FMAs, as measured
	}
	if !inPlace {
		saved += r.transposing(n, k)
	}
	if m > 1 && p.ARow != r.Size {
		saved -= r.transposing(m, k)
	}
	if m > 1 && p.CRow != r.Size {
		saved -= r.transposing(m, n)
	}
	return saved > 0
}

// transposing counts the FMAs that could run while m×n elements are transposed.
func (r *SmallRule) transposing(m, n int) int {
	vectorBytes := r.Size << r.laneShift
	setUp := 4 * vectorBytes
	if min(m, n)*r.Size < micro.LeastTransposeBytes { // the elements move one by one
		return setUp + m*n*vectorBytes/64
	}
	return setUp + 5*m*n*r.Size/32
}

// smallArgs returns the sizes and strides of a small product, which no plan swaps.
func (s *Schedule) smallArgs() micro.SmallArgs {
	p, size := &s.Problem, ElementBytes(&s.Problem)
	args := micro.SmallArgs{Rows: p.M, Cols: p.N, K: p.K, CRow: s.Strides[2] * size}
	args.ARow, args.ACol = Steps(s.Strides[0], size, p.TransA)
	args.BRow, args.BCol = Steps(s.Strides[1], size, p.TransB)
	return args
}

// Steps returns the bytes from one row of an operand to the next, and from one column to the next.
func Steps(stride, size int, transposed bool) (row, col int) {
	if transposed {
		return size, stride * size
	}
	return stride * size, size
}
