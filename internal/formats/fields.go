package formats

// A Field is a list of small integers that a block of a file holds.
type Field struct {
	// Bits is the size of each. It is zero if the format has no such field.
	Bits int
	// Signed integers are bytes in two's complement. From the others Offset is taken.
	Signed bool
	Offset int
	// at returns which bit of the block is a given bit of the i-th integer.
	at func(i, bit int) int
}

// packed is the field that starts at a byte of the block, and fills runs of so many bytes: first the
// lowest bits of each byte of a run, then the next higher.
func packed(start, bits, run int) Field {
	perRun := 8 * run / bits
	return Field{Bits: bits, at: func(i, bit int) int { return 8*(start+i/perRun*run+i%run) + i%perRun/run*bits + bit }}
}

// half is the float16 at a byte of the block.
func half(start int) Field {
	return Field{Bits: 16, at: func(_, bit int) int { return 8*start + bit }}
}

// sixBits is eight integers of Q4_K. Four are the low bits of the bytes from start. The others take
// their top two bits from the same bytes, and a nibble, from the given bit on, from bytes 12 to 15.
func sixBits(start, nibble int) Field {
	return Field{Bits: 6, at: func(i, bit int) int {
		switch {
		case i < 4:
			return 8*(start+i) + bit
		case bit < 4:
			return 8*(8+i) + nibble + bit
		}
		return 8*(start+i-4) + 2 + bit
	}}
}

// below joins the low bits of integers to their high bits.
func (f Field) below(high Field) Field {
	return Field{Bits: f.Bits + high.Bits, at: func(i, bit int) int {
		if bit < f.Bits {
			return f.at(i, bit)
		}
		return high.at(i, bit-f.Bits)
	}}
}

func (f Field) part(first, bits int) Field {
	return Field{Bits: bits, at: func(i, bit int) int { return f.at(i, first+bit) }}
}

func (f Field) less(offset int) Field {
	f.Offset = offset
	return f
}

func (f Field) signed() Field {
	f.Signed = true
	return f
}

// Present reports whether the format has the field.
func (f *Field) Present() bool { return f.Bits > 0 }

// value returns the integer that some stored bits stand for.
func (f *Field) value(stored byte) int {
	if f.Signed {
		return int(int8(stored))
	}
	return int(stored) - f.Offset
}

// limits returns the least and the greatest value.
func (f *Field) limits() (least, greatest int) {
	least = -f.Offset
	if f.Signed {
		least = -128
	}
	return least, least + 1<<f.Bits - 1
}
