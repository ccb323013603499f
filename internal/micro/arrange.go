package micro

import (
	"encoding/binary"
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/autotune/autotune/internal/formats"
	"github.com/autotune/autotune/profiles"
)

// stretchWords is the most words of each row that are arranged at a time, so that the buffers stay
// in the nearest caches.
const stretchWords = 256

// Arrange copies rows of k stored weights into zeroed panels. It returns the least of
// [formats.Format.LeastExponent] over them.
func (t *Tools) Arrange(f *formats.Format, panels, raw []byte, k int) (leastExponent int) {
	a := arrangers.Get().(*arranger)
	defer arrangers.Put(a)
	a.tools, a.format, leastExponent = t, f, math.MaxInt
	values, size := f.Type.Block()
	rowBytes := k / values * size
	for some := range slices.Chunk(raw, min(PanelCols, len(raw)/rowBytes)*rowBytes) {
		var rows [PanelCols][]byte
		for col := range rows {
			rows[col] = some[min(col, len(some)/rowBytes-1)*rowBytes:][:rowBytes]
		}
		panel := panels[:f.PanelBytes(k)]
		panels = panels[len(panel):]
		if f.Integers == nil {
			f.ArrangeFloats(panel, &rows)
		} else {
			a.fill(panel, &rows)
		}
		leastExponent = min(leastExponent, f.LeastExponent(panel))
	}
	return leastExponent
}

// An arranger fills panels of a quantised format.
type arranger struct {
	// rows holds a stretch of each row with its blocks on word boundaries, and lines its transpose.
	rows  [PanelCols][4*stretchWords + formats.LineBytes]byte
	lines [stretchWords][formats.LineBytes]byte
	// wide holds, as a line for each step, a part of the steps that has less than a word for each column.
	wide   [stretchWords][formats.LineBytes]byte
	tools  *Tools
	format *formats.Format
}

var arrangers = sync.Pool{New: func() any { return new(arranger) }}

func (a *arranger) fill(panel []byte, rows *[PanelCols][]byte) {
	f := a.format
	_, size := f.Type.Block()
	way := f.Arrangement()
	for first, all := 0, len(rows[0])/size; first < all; first += stretchWords / way.Words {
		steps := min(stretchWords/way.Words, all-first)
		for col, row := range rows {
			for s := range steps {
				copy(a.rows[col][4*s*way.Words+way.Pad:], row[(first+s)*size:][:size])
			}
		}
		a.transpose(steps * way.Words)
		for i := range way.Targets {
			a.deal(panel[first*f.StepBytes:][:steps*f.StepBytes], &way.Targets[i], way.Words, steps)
		}
	}
}

func (a *arranger) transpose(words int) {
	mover := a.tools.Mover(formats.LineBytes)
	lanes := mover.VectorBytes / 4
	if lanes == 0 {
		for word := range words {
			for col := range PanelCols {
				*at[[4]byte](unsafe.Pointer(&a.lines), word*formats.LineBytes+4*col) = [4]byte(a.rows[col][4*word:])
			}
		}
		return
	}
	mover.Transpose[profiles.F32].Call(&Args{
		A: unsafe.Pointer(&a.rows), ARow: len(a.rows[0]), ANext: lanes * len(a.rows[0]),
		C: unsafe.Pointer(&a.lines), CRow: formats.LineBytes, CNext: 4 * lanes,
		Rows: PanelCols, K: (words + 3) &^ 3, Tiles: PanelCols / lanes,
	})
}

// deal writes one part of each step, from so many lines for each.
func (a *arranger) deal(out []byte, t *formats.Target, words, steps int) {
	args := Args{ARow: words * formats.LineBytes, C: unsafe.Pointer(&out[t.Offset]), CRow: a.format.StepBytes, K: steps}
	if t.Size < 4 {
		clear(a.wide[:steps])
		args.C, args.CRow = unsafe.Pointer(&a.wide), formats.LineBytes
	}
	for _, m := range t.Moves {
		args.A, args.Alpha = unsafe.Pointer(&a.lines[m.Word]), Scalar(m.Mask)
		args.Beta, args.Scaled = Scalar(max(m.Shift, 0)), Scalar(max(-m.Shift, 0))
		a.tools.MoveBits.Call(&args)
	}
	for s := 0; s < steps && t.Size < 4; s++ {
		narrow(out[s*a.format.StepBytes+t.Offset:], &a.wide[s], t.Size)
	}
}

// narrow keeps the first one or two bytes of each word. The others are zero.
func narrow(dst []byte, line *[formats.LineBytes]byte, size int) {
	for i := 0; i < len(line); i += 16 {
		x, y := binary.LittleEndian.Uint64(line[i:i+8]), binary.LittleEndian.Uint64(line[i+8:i+16])
		if size == 1 {
			binary.LittleEndian.PutUint32(dst[i/4:], uint32(uint16(x|x>>24))|uint32(y|y>>24)<<16)
		} else {
			binary.LittleEndian.PutUint64(dst[i/2:], uint64(uint32(x|x>>16))|(y|y>>16)<<32)
		}
	}
}

func moveBits(args *Args) {
	left, right, mask := args.Beta%32, args.Scaled%32, uint64(args.Alpha)*(1<<32+1)
	for k := range args.K {
		src, dst := at[[formats.LineBytes]byte](args.A, k*args.ARow), at[[formats.LineBytes]byte](args.C, k*args.CRow)
		for i := 0; i < len(src); i += 8 { // the mask drops what passes from one word to the next
			moved := binary.LittleEndian.Uint64(src[i:i+8]) << left >> right & mask
			binary.LittleEndian.PutUint64(dst[i:i+8], binary.LittleEndian.Uint64(dst[i:i+8])|moved)
		}
	}
}
