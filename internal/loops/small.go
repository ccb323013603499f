package loops

import (
	"unsafe"

	"github.com/autotune/autotune/internal/micro"
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/internal/scratch"
)

const (
	// stackBytes is the most memory that costs less to clear on the stack than to borrow.
	stackBytes = 640
	// smallAlign is the alignment of the rows of a small product's copies.
	smallAlign = 32
	// mostSmallCols is more than any tile has.
	mostSmallCols = 129
)

// Small runs the products that [schedule.IsSmall] names, of one type and on one instruction set. It has no blocks
// and no threads, since those loops would cost more than the arithmetic.
type Small struct {
	schedule.SmallRule
	mover
	dot *micro.Family
	// One is 1 in the element type.
	One micro.Scalar
	// routines is by columns.
	routines [mostSmallCols]micro.Routine
}

var smalls = func() map[*micro.Kernel]*Small {
	all := make(map[*micro.Kernel]*Small)
	for _, k := range micro.Kernels {
		rule := schedule.SmallRuleOf(k)
		if rule == nil {
			continue
		}
		s := &Small{
			SmallRule: *rule,
			mover:     mover{&k.ISA.Tools, rule.Size},
			dot:       k.Sibling(micro.Dot).Family,
			One:       one(rule.Size),
		}
		for cols := 1; cols <= s.Widest(1); cols++ {
			s.routines[cols] = k.Strip(cols).Tile(1)
		}
		all[k] = s
	}
	return all
}()

// SmallOf returns what runs a kernel of the Small form, and nil for any other.
func SmallOf(k *micro.Kernel) *Small { return smalls[k] }

// Routine returns the routine that takes a product of so many columns in one call.
func (s *Small) Routine(cols int) micro.Routine { return s.routines[cols] }

// Multiply asks the rule for a product's route, and follows that. It changes p, which needs no Scaled.
func (s *Small) Multiply(p *micro.SmallArgs, transA, transB bool) {
	p.Scaled = p.Alpha ^ s.One
	if s.PlainlyOneCall(p) {
		s.routines[p.Cols].CallSmall(p)
		return
	}
	s.Follow(s.Route(p, transA, transB), p)
}

// Follow computes one product by a route. It changes p.
func (s *Small) Follow(route schedule.SmallRoute, p *micro.SmallArgs) {
	b, c := Matrix{p.B, p.BRow, p.BCol}, Matrix{p.C, p.CRow, s.size}
	switch {
	case route == schedule.OneCall:
		s.routines[p.Cols].CallSmall(p)
	case route == schedule.SmallDots && b.Row == s.size:
		s.coverByDots(p, p.A, b, c)
	case route == schedule.SeveralCalls && s.hasRows(b, p.Cols):
		s.cover(p, p.A, b, c)
	case route == schedule.SeveralCalls && p.K*s.rowBytes(p.Cols) <= stackBytes: // this spares a tiny NT product a sixth of its time
		var stack [stackBytes + smallAlign]byte
		packed := Matrix{aligned(&stack), s.rowBytes(p.Cols), s.size}
		s.transpose(packed.transposed(), b.transposed(), p.Cols, p.K)
		s.cover(p, p.A, packed, c)
	default:
		s.followBatch(route, p, 1, Steps{})
	}
}

// hasRows reports whether the rows of a matrix of so many columns are contiguous.
func (s *Small) hasRows(m Matrix, cols int) bool { return m.Col == s.size || cols == 1 }

// rowBytes returns the room for a copy of a row.
func (s *Small) rowBytes(cols int) int { return (cols*s.size + smallAlign - 1) &^ (smallAlign - 1) }

func aligned(stack *[stackBytes + smallAlign]byte) unsafe.Pointer {
	return unsafe.Pointer(&stack[-uintptr(unsafe.Pointer(stack))&(smallAlign-1)])
}

// followBatch computes count products, of which p is the first, with any copies that their route needs. It changes p.
func (s *Small) followBatch(route schedule.SmallRoute, p *micro.SmallArgs, count int, steps Steps) {
	c := Matrix{p.C, p.CRow, s.size}
	if route&schedule.SmallSwap != 0 {
		p.A, p.B = p.B, p.A
		p.ARow, p.BCol = p.BCol, p.ARow
		p.ACol, p.BRow = p.BRow, p.ACol
		p.Rows, p.Cols = p.Cols, p.Rows
		steps.A, steps.B = steps.B, steps.A
		c = c.transposed()
	}
	b, byDots := Matrix{p.B, p.BRow, p.BCol}, route&schedule.SmallDots != 0

	// The copy of B comes first in memory, and then that of C. One that is not needed stays zero.
	var packed, stage Matrix
	var packedBytes int
	switch {
	case byDots && b.Row != s.size:
		packed = Matrix{Row: s.size, Col: (p.K*s.size + lineBytes - 1) &^ (lineBytes - 1)}
		packedBytes = p.Cols * packed.Col
	case !byDots && !s.hasRows(b, p.Cols):
		packed = Matrix{Row: s.rowBytes(p.Cols), Col: s.size}
		packedBytes = p.K * packed.Row
	}
	if !byDots && !s.hasRows(c, p.Cols) {
		stage = Matrix{Row: s.rowBytes(p.Cols), Col: s.size}
	}
	if bytes := packedBytes + p.Rows*stage.Row; bytes > stackBytes {
		loan := scratch.Take(0, bytes)
		defer loan.Return()
		packed.Data = unsafe.Pointer(&loan.Bytes[0])
	} else if bytes > 0 {
		var stack [stackBytes + smallAlign]byte
		packed.Data = aligned(&stack)
	}
	if stage.Col != 0 {
		stage.Data = unsafe.Add(packed.Data, packedBytes)
	}

	for i := range count {
		a, b, c := unsafe.Add(p.A, i*steps.A), b, c
		b.Data = unsafe.Add(b.Data, i*steps.B)
		c.Data = unsafe.Add(c.Data, i*steps.C)
		if packed.Col != 0 {
			if i == 0 || steps.B != 0 {
				s.move(packed, b, p.K, p.Cols)
			}
			b = packed
		}
		switch {
		case byDots:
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
func (s *Small) cover(p *micro.SmallArgs, a unsafe.Pointer, b, c Matrix) {
	var args micro.SmallArgs
	args.ARow, args.ACol = p.ARow, p.ACol
	args.BRow, args.CRow = b.Row, c.Row
	args.Alpha, args.Beta = p.Alpha, p.Beta
	args.Scaled = p.Scaled
	if p.Beta == 0 && p.Scaled == 0 && s.Outer.GoesStraight(p.Cols, p.K) {
		args.A, args.B, args.C = a, b.Data, c.Data
		args.Rows, args.Cols = p.Rows, p.Cols
		s.Outer.Straight.Tile(p.K).CallSmall(&args)
		return
	}
	n, widest := p.Cols, s.Widest(p.Rows)
	for pc := 0; pc < p.K; pc += micro.OuterChain {
		args.K = min(micro.OuterChain, p.K-pc)
		for j := 0; j < n; j += args.Cols {
			args.Cols = min(n-j, widest)
			args.Back = 0
			if n-j >= 2*widest { // one call takes all the widest tiles, from the last
				j = int(uint32(n)/uint32(widest)-1) * widest
				args.Back = -j * s.size
			}
			args.A = unsafe.Add(a, pc*p.ACol)
			args.B = b.at(pc, j)
			args.C = c.at(0, j)
			args.Rows = p.Rows
			s.Routine(args.Cols).CallSmall(&args)
		}
		args.Beta = s.One
	}
}

// coverByDots computes a product in the Dot form.
func (s *Small) coverByDots(p *micro.SmallArgs, a unsafe.Pointer, b, c Matrix) {
	var args micro.Args
	args.ARow, args.BCol = p.ARow, b.Col
	args.CRow, args.CCol = c.Row, c.Col
	args.Alpha, args.Beta = p.Alpha, p.Beta
	args.Scaled = p.Scaled
	for pc := 0; pc < p.K; pc += micro.DotChain {
		args.K = min(micro.DotChain, p.K-pc)
		for j := 0; j < p.Cols; j += args.Cols {
			args.Cols = min(p.Cols-j, s.dot.Favourite().Cols)
			strip := s.dot.Strip(args.Cols)
			for i := 0; i < p.Rows; {
				rows, tiles := schedule.NextTiles(p.Rows-i, strip.Tallest)
				args.A = unsafe.Add(a, i*p.ARow+pc*s.size)
				args.B = b.at(pc, j)
				args.C = c.at(i, j)
				args.Tiles = tiles
				args.ANext = rows * p.ARow
				args.CNext = rows * c.Row
				strip.Tile(rows).Call(&args)
				i += tiles * rows
			}
		}
		args.Beta = s.One
	}
}
