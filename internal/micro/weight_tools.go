package micro

import "github.com/autotune/autotune/profiles"

// WeightTools are the routines that prepare stored weights and their activations.
type WeightTools struct {
	// Unpack, by format, decodes K steps of the panel at B to float32 rows.
	Unpack []Routine
	// Widen, for F16 and BF16, converts Rows rows of K values to float32. Narrow rounds one row the other way.
	// K is at least a [Granule].
	Widen, Narrow [profiles.BF16 + 1]Routine
	// Quantise turns K blocks of 32 activations into K [Block] values. QuantiseSuperBlocks gives each eight of them
	// one scale. Only x86 has that.
	Quantise, QuantiseSuperBlocks Quantisers
	// MoveBits takes K rows of 16 words of 32 bits. It shifts each left by Beta or right by Scaled, one of
	// which is zero, and sets in C those of its bits that Alpha has.
	MoveBits Routine
}

// Quantisers has a routine for each type of activations.
type Quantisers struct{ F32, BF16 Routine }
