package main

import "slices"

const pieceBytes = 16

// fold combines the lanes of x, halving their number each time, and leaves the result in every lane.
func (g gen) fold(o op, x []vec, temp vec) {
	g.foldVectors(o, x)
	for bytes := g.vectorBytes / 2; bytes >= g.size; bytes /= 2 {
		g.exchange(temp, x[0], bytes)
		g.do(o, x[0], x[0], temp)
	}
}

// foldSums adds up each of the sums in the order of fold, into the first lane of its first vector.
// Sums share a vector as soon as they fit, a piece each, which saves most of the instructions.
func (g gen) foldSums(sums [][]vec, temp vec) {
	var firsts []vec
	for _, sum := range sums {
		g.foldVectors(addF, sum)
		firsts = append(firsts, sum[0])
	}
	wide, _ := g.machine.(wideMachine)
	for group := range slices.Chunk(firsts, g.vectorBytes/pieceBytes) {
		for bytes, gap := g.vectorBytes/2, 1; bytes >= pieceBytes; bytes, gap = bytes/2, gap*2 {
			for i := 0; i < len(group); i += 2 * gap {
				x, y := group[i], group[min(i+gap, len(group)-1)]
				wide.unzip(temp, x, y, bytes, 1)
				wide.unzip(x, x, y, bytes, 0)
				g.do(addF, x, x, temp)
			}
		}
		for bytes := pieceBytes / 2; bytes >= g.size; bytes /= 2 {
			g.exchange(temp, group[0], bytes)
			g.do(addF, group[0], group[0], temp)
		}
		for i := 1; i < len(group); i++ {
			wide.extractPiece(group[i], group[0], i)
		}
	}
}

func (g gen) foldVectors(o op, x []vec) {
	for ; len(x) > 1; x = x[:len(x)/2] {
		for i := range len(x) / 2 {
			g.do(o, x[i], x[i], x[i+len(x)/2])
		}
	}
}
