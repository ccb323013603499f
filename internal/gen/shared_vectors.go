package main

import (
	"encoding/binary"
	"fmt"
)

// A row of C that fills half of a 64-byte vector, or less, leaves lanes idle. So a tall tile of such rows puts four
// of them into each vector, 16 bytes of each, and takes one or two vectors to cover their columns:
//
//	sum    │ c00 c01 c02 c03 │ c10 c11 c12 c13 │ c20 … │ c30 … │
//	A      │ a0k a0k a0k a0k │ a1k a1k a1k a1k │ a2k … │ a3k … │
//	B      │ bk0 bk1 bk2 bk3 │ bk0 bk1 bk2 bk3 │ bk0 … │ bk0 … │
//
// Each sum still takes its terms in the order of K. At the end the rows go to the registers that they have in any tile.

// These are micro.SharingRows and micro.LeastSharingRows.
const sharingRows, leastSharingRows = 4, 9

// sumSharingOr sets the sums with rows that share vectors, if the tile is of such a shape, has more than one term, and
// has zero in each of some arguments. Otherwise it runs byRows.
func (s stepper) sumSharingOr(byRows func(), mustBeZero ...string) {
	if s.vectorBytes != lineBytes || s.cols*s.size > lineBytes/2 || s.rows < leastSharingRows {
		byRows()
		return
	}
	otherwise, done := s.newLabel("byRows"), s.newLabel("done")
	for _, field := range mustBeZero {
		s.loadGPR(s.k, s.arg(field))
		s.jumpUnlessZero(s.k, otherwise)
	}
	s.loadGPR(s.k, s.arg("K"))
	s.step(s.k, -1, notPositive, otherwise)
	s.start()
	s.sumInSharedVectors()
	s.jump(done)
	s.place(otherwise)
	byRows()
	s.place(done)
}

// A sharedTile holds the registers of such a sum. Until the end it borrows those of the tile's own sums.
type sharedTile struct {
	stepper
	x86 *x86
	// spare is the register of aCol, which is loaded again at the end.
	spare gpr
	// groups has the sums of each four rows, and terms 16 bytes of each of those rows of A.
	groups [][]vec
	terms  []vec
	factor vec
}

// sumInSharedVectors sets the sums to those of k steps.
func (s stepper) sumInSharedVectors() {
	defer func(used int) { s.usedVecs = used }(s.usedVecs)
	groups := (s.rows + sharingRows - 1) / sharingRows
	registers := s.newVecs(2 * groups)
	sum := func(pieces int) {
		t := sharedTile{stepper: s, x86: s.machine.(*x86), spare: s.aCol, factor: s.sums[groups][0]}
		for g := range groups {
			t.groups = append(t.groups, registers[g*pieces:][:pieces])
			t.terms = append(t.terms, s.sums[g][0])
		}
		t.sumAndSpread()
	}

	twoPieces, done := s.newLabel("two"), s.newLabel("done")
	s.loadGPR(s.aCol, s.arg("Cols"))
	s.step(s.aCol, -pieceBytes/s.size, positive, twoPieces)
	sum(1)
	s.jump(done)
	s.place(twoPieces)
	sum(2)
	s.place(done)
}

func (t sharedTile) sumAndSpread() {
	for _, sums := range t.groups {
		for _, sum := range sums {
			t.zero(sum)
		}
	}
	acrossRows, done := t.newLabel("across"), t.newLabel("done")
	t.loadGPR(t.spare, t.arg("ACol"))
	t.addImmediate(t.spare, -t.size)
	t.jumpUnlessZero(t.spare, acrossRows)
	t.sumAlongRows()
	t.jump(done)
	t.place(acrossRows)
	t.sumAcrossRows()
	t.place(done)
	t.loadGPR(t.aCol, t.arg("ACol"))
	t.spread()
}

// rowsIn returns how many rows a group has.
func (t sharedTile) rowsIn(group int) int { return min(t.rows-group*sharingRows, sharingRows) }

// addStep takes a row of B. factorOf sets the factor to a group's elements of A.
func (t sharedTile) addStep(factorOf func(group int)) {
	const everyPiece = 0b01010101
	row, pieces := t.temps[0], t.temps[1:][:len(t.groups[0])]
	t.loadB(row, 0)
	t.sum(t.b, t.b, t.bRow, 0)
	for i, piece := range pieces {
		t.x86.put("VSHUFF64X2", i*everyPiece, row, row, piece)
	}
	for g, sums := range t.groups {
		factorOf(g)
		for i, sum := range sums {
			t.do(fma, sum, t.factor, pieces[i])
		}
	}
}

// sumAlongRows is for an A whose rows are contiguous. It loads several terms of each at a time.
func (t sharedTile) sumAlongRows() {
	termsInPiece := pieceBytes / t.size
	addTerm := func(i int) {
		pattern := map[int][]int{4: {0x00, 0x55, 0xaa, 0xff}, 8: {0x44, 0xee}}[t.size][i]
		t.addStep(func(group int) { t.x86.put("VPERMILPS", pattern, t.terms[group], t.factor) })
	}
	t.repeat(t.k, termsInPiece, func() {
		t.loadTerms(func(src mem) operand { return src })
		for i := range termsInPiece {
			addTerm(i)
		}
		t.addImmediate(t.a.pointers[0], pieceBytes)
	})

	done := t.newLabel("done")
	t.jumpIfZero(t.k, done)
	t.x86.setMask("K2", t.k, t.spare)
	t.loadTerms(func(src mem) operand {
		t.x86.put("VMOVUP#.Z", src, "K2", xmm(t.factor))
		return xmm(t.factor)
	})
	addTerm(0)
	for i := 1; i < termsInPiece-1; i++ {
		t.step(t.k, -1, notPositive, done)
		addTerm(i)
	}
	t.place(done)
}

// loadTerms takes 16 bytes from each row of A, by way of read.
func (t sharedTile) loadTerms(read func(src mem) operand) {
	pair := t.a.pointers[0]
	for row := range t.rows {
		src := mem{base: pair}
		switch {
		case row%2 == 1:
			src.index, src.scale = t.a.stride, 1
		case row > 0:
			t.sum(t.spare, pair, t.a.stride, 1)
			pair, src.base = t.spare, t.spare
		}
		terms := t.terms[row/sharingRows]
		if piece := row % sharingRows; piece == 0 {
			t.x86.put("VMOVUPS", read(src), xmm(terms))
		} else {
			t.x86.put("VINSERTF32X4", piece, read(src), terms, terms)
		}
	}
}

// sumAcrossRows is for an A whose columns are contiguous.
func (t sharedTile) sumAcrossRows() {
	a, repeated := t.a.pointers[0], t.terms[0]
	wordsInElement := t.size / 4
	t.loadIndices(repeated, "rowsInPieces", func(word int) int { return word/4*wordsInElement + word%wordsInElement })
	if rest := t.rows % sharingRows; rest > 0 {
		t.x86.put("KMOVW", mem{base: "SB", symbol: fmt.Sprint("autotune_lanes+", 2*rest)}, "K2")
	}
	t.loadGPR(t.aCol, t.arg("ACol"))
	t.repeat(t.k, 1, func() {
		t.addStep(func(group int) {
			src := mem{base: a, disp: group * sharingRows * t.size}
			t.narrowed(sharingRows*t.size, func() {
				if t.rowsIn(group) < sharingRows {
					t.x86.put("VMOVUP#.Z", src, "K2", t.factor)
				} else {
					t.load(t.factor, src)
				}
			})
			t.x86.put("VPERMPS", t.factor, repeated, t.factor)
		})
		t.sum(a, a, t.aCol, 0)
	})
}

// loadIndices fills a vector with the index of each of its 32-bit words.
func (t sharedTile) loadIndices(dst vec, name string, index func(word int) int) {
	var data []byte
	for word := range lineBytes / 4 {
		data = binary.LittleEndian.AppendUint32(data, uint32(index(word)))
	}
	name = fmt.Sprint(name, t.size)
	t.constants[name] = data
	t.load(dst, mem{base: "SB", symbol: name + "<>"})
}

// spread puts each row's sums into the low lanes of its own register.
func (t sharedTile) spread() {
	if len(t.groups[0]) == 1 {
		for row, sums := range t.sums {
			shared := t.groups[row/sharingRows][0]
			if piece := row % sharingRows; piece == 0 {
				t.copyVector(sums[0], shared)
			} else {
				t.x86.extractPiece(sums[0], shared, piece)
			}
		}
		return
	}

	// Two rows at a time are joined from the two vectors, whose words are numbered on from one to the other.
	joins := t.temps[:2]
	for i, join := range joins {
		t.loadIndices(join, fmt.Sprint("joinRows", i, "_"), func(word int) int { return 4*(2*i+word/8) + word%4 + word/4%2*16 })
	}
	for row, sums := range t.sums {
		if row%2 == 1 {
			t.x86.put("VEXTRACTF64X4", 1, t.sums[row-1][0], vectorName(sums[0], lineBytes/2))
			continue
		}
		shared := t.groups[row/sharingRows]
		t.copyVector(sums[0], joins[row%sharingRows/2])
		t.x86.put("VPERMI2PS", shared[1], shared[0], sums[0])
	}
}
