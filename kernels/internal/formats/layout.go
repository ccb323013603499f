package formats

import "github.com/autotune/autotune/profiles"

// PanelCols is the number of columns of B, which are rows of the stored weights, in a panel.
const PanelCols = 16

// A Layout says how a format's weights lie in memory, for every plan and instruction set.
//
// A panel is a sequence of steps along K. A step gives each column one 32-bit lane (for F16, half
// of one), so a vector load serves adjacent columns whatever the vector's width:
//
//	F32, F16  one value
//	BF16      two values, which a shift and a mask turn into float32
//	SFP       four values, in the order that interleaving bytes within 128 bits restores
//	Q*        a block: the columns' d, for Q4_1 their m, then its bytes four at a time
//
// Missing columns and values are zero.
type Layout struct {
	// Shift is the base-2 logarithm of the number of values along K in a step.
	Shift int
	// StepBytes is the size of a step.
	StepBytes int
}

// Padded rounds k up to whole steps.
func (l Layout) Padded(k int) int { return (k + 1<<l.Shift - 1) &^ (1<<l.Shift - 1) }

// PanelBytes returns the size of a panel of k values for each column.
func (l Layout) PanelBytes(k int) int { return l.Padded(k) >> l.Shift * l.StepBytes }

// Place returns where the k-th value of a column lies in a step of a floating-point format.
func (f *Format) Place(col, k int) int {
	if f.Type == profiles.SFP {
		return col/4*16 + k/2*8 + col%4*2 + k%2
	}
	return (col<<f.Shift + k) * (f.StepBytes / PanelCols >> f.Shift)
}

// Arrange copies a row of stored weights into a column of a zeroed panel.
func (f *Format) Arrange(panel []byte, col int, row []byte) {
	stepBytes := f.StepBytes
	lane := stepBytes / PanelCols
	for ; len(row) > 0; row, panel = row[min(lane, len(row)):], panel[min(stepBytes, len(panel)):] {
		switch {
		case f.Integers != nil:
			head := lane % 16
			for i := 0; i < head; i += 2 {
				*(*[2]byte)(panel[i*PanelCols+2*col:]) = [2]byte(row[i:])
			}
			for i := head; i < lane; i += 4 {
				*(*[4]byte)(panel[i*PanelCols+4*col:]) = [4]byte(row[i:])
			}
		case f.Type == profiles.SFP:
			for k, value := range row[:min(lane, len(row))] {
				panel[f.Place(col, k)] = value
			}
		case lane == 2 || len(row) == 2:
			*(*[2]byte)(panel[lane*col:]) = [2]byte(row)
		default:
			*(*[4]byte)(panel[lane*col:]) = [4]byte(row)
		}
	}
}
