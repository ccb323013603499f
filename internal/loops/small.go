package loops

import (
	"math/bits"
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/scratch"
)

const (
	// smallRows is the height from which a small product's tiles get no narrower.
	smallRows = 4
	// stackBytes is the most memory that costs less to clear on the stack than to borrow.
	stackBytes = 640
)

// Small runs the products that [plans.IsSmall] names, of one type and on one instruction set. It
// follows a rule that needs no memory and a few nanoseconds, where the loops would cost more than the
// arithmetic.
type Small struct {
	mover
	dot, outer *micro.Family
	// One is 1 in the element type.
	One       micro.Scalar
	laneShift int
	// widest is the most columns of a tile, by its rows.
	widest [smallRows + 1]int
	// routines is by columns, of which no tile has more.
	routines [129]micro.Routine
}

var smalls = func() map[*micro.Kernel]*Small {
	all := make(map[*micro.Kernel]*Small)
	for _, k := range micro.Kernels {
		if k.Form != micro.Small {
			continue
		}
		_, size := k.Type.Block()
		s := &Small{
			mover: mover{&k.ISA.Tools, size}, dot: k.Sibling(micro.Dot).Family, outer: k.Sibling(micro.Outer).Family,
			One: one(size), laneShift: bits.TrailingZeros(uint(k.Unit)),
		}
		for rows := range s.widest {
			s.widest[rows] = k.Widest(rows)
		}
		for cols := 1; cols <= s.widest[1]; cols++ {
			s.routines[cols] = k.Strip(cols).Tile(1)
		}
		all[k] = s
	}
	return all
}()

// SmallOf returns what runs a kernel of the Small form, and nil for any other.
func SmallOf(k *micro.Kernel) *Small { return smalls[k] }

// A Route is the outcome of the rule.
type Route uint8

// Direct is a single call of [Small.Routine]. The others are bits.
const (
	Direct Route = 0

	severalCalls Route = 1 << iota
	swapped
	inDotForm
)

// Multiply chooses a product's route and follows it. It changes p, which needs no Scaled.
func (s *Small) Multiply(p *micro.SmallArgs, transA, transB bool) {
	p.Scaled = p.Alpha ^ s.One
	// The shortest calls are spared the rest of the rule.
	if p.K < plans.LeastDotDepth && p.Rows <= 2*smallRows && p.BCol == s.size && p.Cols <= s.widest[smallRows] {
		s.routines[p.Cols].CallSmall(p)
		return
	}
	s.Follow(s.Route(p, transA, transB), p)
}

// Follow is [Small.Run] for one product, with less ado on the usual routes.
func (s *Small) Follow(route Route, p *micro.SmallArgs) {
	b, c := Grid{p.B, p.BRow, p.BCol}, Grid{p.C, p.CRow, s.size}
	switch row := (p.Cols*s.size + 31) &^ 31; {
	case route == Direct:
		s.routines[p.Cols].CallSmall(p)
	case route == inDotForm && b.Row == s.size:
		s.coverByDots(p, p.A, b, c)
	case route == severalCalls && (b.Col == s.size || p.Cols == 1):
		s.cover(p, p.A, b, c)
	case route == severalCalls && p.K*row <= stackBytes:
		var stack [stackBytes + 32]byte
		packed := Grid{unsafe.Pointer(&stack[-uintptr(unsafe.Pointer(&stack))&31]), row, s.size}
		s.transpose(packed.transposed(), b.transposed(), p.Cols, p.K)
		s.cover(p, p.A, packed, c)
	default:
		s.Run(route, p, 1, Steps{})
	}
}

// Route chooses how to run a product. The transposes are those of its problem.
func (s *Small) Route(p *micro.SmallArgs, transA, transB bool) Route {
	m, n, k := p.Rows, p.Cols, p.K
	if dot, swap := plans.UsesDot(m, n, k, transA, transB, s.size); swap {
		return inDotForm | swapped
	} else if dot {
		return inDotForm
	}
	inPlace := p.BCol == s.size || n == 1
	if (!inPlace || m > 2*smallRows && n>>s.laneShift == 0) && s.swapPays(p, inPlace) {
		return severalCalls | swapped
	}
	if inPlace && n <= s.widest[min(m, smallRows)] && k <= micro.OuterChain {
		return Direct
	}
	return severalCalls
}

// swapPays compares Cᵀ = Bᵀ·Aᵀ with the product as it is, by counts of vector instructions.
func (s *Small) swapPays(p *micro.SmallArgs, inPlace bool) bool {
	m, n, k := p.Rows, p.Cols, p.K
	saved := (m*((n-1)>>s.laneShift+1) - n*((m-1)>>s.laneShift+1)) * (k + 1)
	if !inPlace {
		saved += s.turning(n, k)
	}
	if m > 1 && p.ARow != s.size {
		saved -= s.turning(m, k)
	}
	if m > 1 && p.CRow != s.size {
		saved -= s.turning(m, n)
	}
	return saved > 0
}

// turning counts the FMAs that could run while m×n elements are transposed.
func (s *Small) turning(m, n int) int {
	vectorBytes := s.size << s.laneShift
	if min(m, n)*s.size < 16 {
		return 4*vectorBytes + m*n*vectorBytes/64
	}
	return 4*vectorBytes + 5*m*n*s.size/32
}

// Routine returns the routine of a [Direct] product of so many columns.
func (s *Small) Routine(cols int) micro.Routine { return s.routines[cols] }

// Steps is the bytes from one product of a batch to the next.
type Steps struct{ A, B, C int }

// Run computes count products, of which p is the first. It changes p.
func (s *Small) Run(route Route, p *micro.SmallArgs, count int, steps Steps) {
	c := Grid{p.C, p.CRow, s.size}
	if route&swapped != 0 {
		p.A, p.B, p.Rows, p.Cols, steps.A, steps.B = p.B, p.A, p.Cols, p.Rows, steps.B, steps.A
		p.ARow, p.ACol, p.BRow, p.BCol, c = p.BCol, p.BRow, p.ACol, p.ARow, c.transposed()
	}
	// The copy of B comes first in scratch memory, and then that of C.
	var packed, stage Grid
	var bytes, stageAt int
	if rowBytes := (p.Cols*s.size + 31) &^ 31; route&inDotForm == 0 {
		if p.BCol != s.size && p.Cols > 1 {
			packed, bytes = Grid{nil, rowBytes, s.size}, p.K*rowBytes
		}
		if c.Col != s.size && p.Cols > 1 {
			stage, stageAt, bytes = Grid{nil, rowBytes, s.size}, bytes, bytes+p.Rows*rowBytes
		}
	} else if p.BRow != s.size {
		packed = Grid{nil, s.size, (p.K*s.size + lineBytes - 1) &^ (lineBytes - 1)}
		bytes = p.Cols * packed.Col
	}

	var loan *scratch.Buffer
	if bytes > stackBytes {
		loan = scratch.Take(0, bytes)
		packed.Data = unsafe.Pointer(&loan.Bytes[0])
		defer loan.Return()
	} else if bytes > 0 {
		var stack [stackBytes + 32]byte
		packed.Data = unsafe.Pointer(&stack[-uintptr(unsafe.Pointer(&stack))&31])
	}
	stage.Data = unsafe.Add(packed.Data, stageAt)

	for i := range count {
		a, b, c := unsafe.Add(p.A, i*steps.A), Grid{unsafe.Add(p.B, i*steps.B), p.BRow, p.BCol}, Grid{unsafe.Add(c.Data, i*steps.C), c.Row, c.Col}
		if packed.Col != 0 {
			if i == 0 || steps.B != 0 {
				s.move(packed, b, p.K, p.Cols)
			}
			b = packed
		}
		switch {
		case route&inDotForm != 0:
			s.coverByDots(p, a, b, c)
		case stage.Col == 0:
			s.cover(p, a, b, c)
		default:
			if p.Beta != 0 {
				s.move(stage, c, p.Rows, p.Cols)
			}
			s.cover(p, a, b, stage)
			s.move(c, stage, p.Rows, p.Cols)
		}
	}
}

// cover computes a product like p on operands whose b and c have contiguous rows.
func (s *Small) cover(p *micro.SmallArgs, a unsafe.Pointer, b, c Grid) {
	var args micro.SmallArgs
	args.ARow, args.ACol, args.BRow, args.CRow = p.ARow, p.ACol, b.Row, c.Row
	args.Alpha, args.Beta, args.Scaled = p.Alpha, p.Beta, p.Scaled
	if p.Beta|p.Scaled == 0 && s.outer.GoesStraight(p.Cols, p.K) {
		args.A, args.B, args.C, args.Rows, args.Cols = a, b.Data, c.Data, p.Rows, p.Cols
		s.outer.Straight.Tile(p.K).CallSmall(&args)
		return
	}
	n, widest := p.Cols, s.widest[min(p.Rows, smallRows)]
	for pc := 0; pc < p.K; pc, args.Beta = pc+micro.OuterChain, s.One {
		args.K = min(micro.OuterChain, p.K-pc)
		for j := 0; j < n; j += args.Cols {
			if args.Cols, args.Back = min(n-j, widest), 0; n-j >= 2*widest {
				j = int(uint32(n)/uint32(widest)-1) * widest
				args.Back = -j * s.size
			}
			args.A, args.B, args.C, args.Rows = unsafe.Add(a, pc*p.ACol), b.at(pc, j), c.at(0, j), p.Rows
			s.Routine(args.Cols).CallSmall(&args)
		}
	}
}

// coverByDots computes a product in the Dot form.
func (s *Small) coverByDots(p *micro.SmallArgs, a unsafe.Pointer, b, c Grid) {
	var args micro.Args
	args.ARow, args.BCol, args.CRow, args.CCol = p.ARow, b.Col, c.Row, c.Col
	args.Alpha, args.Beta, args.Scaled = p.Alpha, p.Beta, p.Scaled
	for pc := 0; pc < p.K; pc, args.Beta = pc+micro.DotChain, s.One {
		args.K = min(micro.DotChain, p.K-pc)
		for j := 0; j < p.Cols; j += args.Cols {
			args.Cols = min(p.Cols-j, s.dot.Favourite().Cols)
			strip := s.dot.Strip(args.Cols)
			for i := 0; i < p.Rows; {
				rows, tiles := nextTiles(p.Rows-i, strip.Tallest)
				args.A, args.B, args.C = unsafe.Add(a, i*p.ARow+pc*s.size), b.at(pc, j), c.at(i, j)
				args.Tiles, args.ANext, args.CNext = tiles, rows*p.ARow, rows*c.Row
				strip.Tile(rows).Call(&args)
				i += tiles * rows
			}
		}
	}
}
