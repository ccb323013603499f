package formats

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Arrange copies the first PanelCols rows of raw, or all if it has fewer, into a zeroed panel.
func (f *Format) Arrange(panel, raw []byte, rowBytes int) {
	var rows [PanelCols][]byte
	for col := range rows {
		rows[col] = raw[min(col*rowBytes, len(raw)-rowBytes):][:rowBytes]
	}
	if f.Integers == nil {
		f.arrangeFloats(panel, &rows)
		return
	}
	a := f.routes().fileToPanel
	var lines [mostWords]line
	for start := 0; start < rowBytes; start, panel = start+f.bytes, panel[f.StepBytes:] {
		a.gather(&lines, &rows, start)
		a.deal(panel, &lines)
	}
}

// Unpack reads a column of a step of a quantised format.
func (q *Integers) Unpack(step []byte, col int) (u Unpacked) {
	q.routes().fromPanel.carry(u[:], step, col)
	return u
}

// ReadColumn decodes the first values of a column of a panel. For a quantised format they are whole steps.
func (f *Format) ReadColumn(values []float32, panel []byte, col int) {
	if f.Integers == nil {
		for k := range values {
			f.Decode(values[k:], panel[f.Place(col, k):])
		}
		return
	}
	for ; len(values) > 0; values, panel = values[f.values:], panel[f.StepBytes:] {
		u := f.Unpack(panel, col)
		f.expand(values, &u)
	}
}

// arrangeFloats fills so few steps at a time that they stay in the first-level cache.
func (f *Format) arrangeFloats(panel []byte, rows *[PanelCols][]byte) {
	const stretch = 256
	_, size := f.Type.Block()
	depth, together := len(rows[0])/size, min(1<<f.Shift, 2)
	for start := 0; start < depth; start += stretch {
		for col, row := range rows {
			row = row[:size*min(start+stretch, depth)]
			for k := start; k < min(start+1<<f.Shift, depth); k += together {
				copyUnits(panel[f.Place(col, k+together-1):], f.StepBytes, row[k*size:], size<<f.Shift, together*size, size)
			}
		}
	}
}

// copyUnits copies units of two or four bytes, each a step from the last. A unit is one value of a
// size, or two, which change places. src may end after the first of two.
func copyUnits(dst []byte, toStep int, src []byte, fromStep, unit, size int) {
	to, from := 0, 0
	if unit == 4 {
		for ; from+4 <= len(src); from, to = from+fromStep, to+toStep {
			binary.LittleEndian.PutUint32(dst[to:to+4], bits.RotateLeft32(binary.LittleEndian.Uint32(src[from:from+4]), 8*size))
		}
	} else {
		for ; from+2 <= len(src); from, to = from+fromStep, to+toStep {
			binary.LittleEndian.PutUint16(dst[to:to+2], bits.RotateLeft16(binary.LittleEndian.Uint16(src[from:from+2]), 8*size))
		}
	}
	if from < len(src) {
		copy(dst[to+size:], src[from:])
	}
}

// A line is a word of each column, two in each element.
type line [PanelCols / 2]uint64

// mostWords is more than any block of a file has.
const mostWords = 64

// An arrangement is a route from the file to the panel that takes all columns at once.
type arrangement struct {
	// sources are the offsets of the words of a block.
	sources []int
	targets []target
}

type target struct {
	word
	moves []lineMove
}

type lineMove struct {
	source, rotation int
	mask             uint64
}

func newArrangement(r route) *arrangement {
	a := new(arrangement)
	for i, m := range r {
		if !slices.Contains(a.sources, m.from.offset) {
			a.sources = append(a.sources, m.from.offset)
		}
		if i == 0 || m.to != r[i-1].to {
			a.targets = append(a.targets, target{word: m.to})
		}
		t := &a.targets[len(a.targets)-1]
		t.moves = append(t.moves, lineMove{slices.Index(a.sources, m.from.offset), m.rotation, uint64(m.mask) * (1<<32 + 1)})
	}
	return a
}

// gather transposes the blocks that begin at start.
func (a *arrangement) gather(lines *[mostWords]line, rows *[PanelCols][]byte, start int) {
	for pair := range len(line{}) {
		even, odd := rows[2*pair][start:], rows[2*pair+1][start:]
		for i, at := range a.sources {
			lines[i%mostWords][pair] = uint64(binary.LittleEndian.Uint32(even[at:at+4])) | uint64(binary.LittleEndian.Uint32(odd[at:at+4]))<<32
		}
	}
}

// deal writes a step.
func (a *arrangement) deal(step []byte, lines *[mostWords]line) {
	for i := range a.targets {
		t := &a.targets[i]
		var sum line
		for _, m := range t.moves {
			sum.add(&lines[m.source], m.rotation, m.mask)
		}
		sum.store(step[t.offset:], t.stride)
	}
}

// add is unrolled, as a loop would double its instructions.
func (l *line) add(src *line, rotation int, mask uint64) {
	l[0] |= bits.RotateLeft64(src[0], rotation) & mask
	l[1] |= bits.RotateLeft64(src[1], rotation) & mask
	l[2] |= bits.RotateLeft64(src[2], rotation) & mask
	l[3] |= bits.RotateLeft64(src[3], rotation) & mask
	l[4] |= bits.RotateLeft64(src[4], rotation) & mask
	l[5] |= bits.RotateLeft64(src[5], rotation) & mask
	l[6] |= bits.RotateLeft64(src[6], rotation) & mask
	l[7] |= bits.RotateLeft64(src[7], rotation) & mask
}

// store writes so many bytes of each word, whose other bytes are zero.
func (l *line) store(dst []byte, bytes int) {
	switch bytes {
	case 4:
		out := (*[LineBytes]byte)(dst)
		for i, x := range l {
			binary.LittleEndian.PutUint64(out[8*i:8*i+8], x)
		}
	case 2:
		out := (*[LineBytes / 2]byte)(dst)
		for i, x := range l {
			binary.LittleEndian.PutUint32(out[4*i:4*i+4], uint32(x|x>>16))
		}
	default:
		out := (*[LineBytes / 4]byte)(dst)
		for i, x := range l {
			binary.LittleEndian.PutUint16(out[2*i:2*i+2], uint16(x|x>>24))
		}
	}
}
