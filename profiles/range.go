package profiles

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// A Range is the shapes that an entry serves: those that are like Problem, with each size from
// Problem's up to UpTo's, and with strides that Strides admits.
type Range struct {
	Problem Problem      `json:"problem"`
	UpTo    Sizes        `json:"up_to,omitzero"`
	Strides StrideRanges `json:"strides,omitzero"`
}

// Sizes holds the greatest sizes of a range. One that does not vary is 0.
type Sizes struct {
	M     int `json:"m,omitempty"`
	N     int `json:"n,omitempty"`
	K     int `json:"k,omitempty"`
	Batch int `json:"batch,omitempty"`
	// InStep says that the sizes which vary all lie equally far above their least, as those of n×n do.
	InStep bool `json:"in_step,omitempty"`
}

// StrideRanges says which strides a range admits for each operand.
type StrideRanges struct {
	A StrideRange `json:"a,omitzero"`
	B StrideRange `json:"b,omitzero"`
	C StrideRange `json:"c,omitzero"`
}

// A StrideRange admits dense rows, or else padded rows with a stride from Least to Most.
// The zero value admits every stride.
type StrideRange struct {
	Dense       bool
	Least, Most int
}

// RangeOf returns the smallest range that holds some shapes, which must be of one [Shape.Kind].
func RangeOf(first Shape, others ...Shape) Range {
	least, most := first.Extents(), first.Extents()
	for _, shape := range others {
		for i, extent := range shape.Extents() {
			least[i] = min(least[i], extent)
			most[i] = max(most[i], extent)
		}
	}
	varying := func(i int) int {
		if most[i] == least[i] {
			return 0
		}
		return most[i]
	}
	strides := func(i int) StrideRange {
		return StrideRange{Dense: most[i] == 0, Least: least[i], Most: most[i]}
	}
	r := Range{
		Problem: first.WithExtents(least).Problem,
		UpTo:    Sizes{M: varying(ExtentM), N: varying(ExtentN), K: varying(ExtentK), Batch: varying(ExtentBatch)},
		Strides: StrideRanges{A: strides(ExtentStrideA), B: strides(ExtentStrideB), C: strides(ExtentStrideC)},
	}
	outOfStep := func(s Shape) bool { return !r.inStep(&s.Problem) }
	r.UpTo.InStep = r.varyingSizes() > 1 && !outOfStep(first) && !slices.ContainsFunc(others, outOfStep)
	return r
}

func (r Range) varyingSizes() int {
	return min(r.UpTo.M, 1) + min(r.UpTo.N, 1) + min(r.UpTo.K, 1) + min(r.UpTo.Batch, 1)
}

// inStep reports whether a problem's sizes that vary in the range all lie equally far above their least.
func (r Range) inStep(p *Problem) bool {
	least := &r.Problem
	furthest := max(p.M-least.M, p.N-least.N, p.K-least.K, p.Batch-least.Batch)
	keepsUp := func(size, least, upTo int) bool { return upTo == 0 || size-least == furthest }
	return keepsUp(p.M, least.M, r.UpTo.M) && keepsUp(p.N, least.N, r.UpTo.N) &&
		keepsUp(p.K, least.K, r.UpTo.K) && keepsUp(p.Batch, least.Batch, r.UpTo.Batch)
}

// Exact reports whether no size varies.
func (r Range) Exact() bool { return r.UpTo == Sizes{} }

// Smallest returns the shape with the range's least sizes and strides.
func (r Range) Smallest() Shape {
	return ShapeOf(r.Problem, r.Strides.A.Least, r.Strides.B.Least, r.Strides.C.Least)
}

// Largest returns the shape with the range's greatest sizes and strides.
func (r Range) Largest() Shape {
	p := r.Problem
	p.M = max(p.M, r.UpTo.M)
	p.N = max(p.N, r.UpTo.N)
	p.K = max(p.K, r.UpTo.K)
	p.Batch = max(p.Batch, r.UpTo.Batch)
	return ShapeOf(p, r.Strides.A.Most, r.Strides.B.Most, r.Strides.C.Most)
}

// Contains reports whether a shape is in the range.
func (r Range) Contains(s Shape) bool {
	least, p := &r.Problem, &s.Problem
	between := func(size, least, upTo int) bool { return least <= size && size <= max(least, upTo) }
	return between(p.M, least.M, r.UpTo.M) && between(p.N, least.N, r.UpTo.N) &&
		between(p.K, least.K, r.UpTo.K) && between(p.Batch, least.Batch, r.UpTo.Batch) &&
		p.Unsized() == least.Unsized() && (!r.UpTo.InStep || r.inStep(p)) &&
		r.Strides.A.admits(s.Strides[0]) && r.Strides.B.admits(s.Strides[1]) && r.Strides.C.admits(s.Strides[2])
}

// Covers reports whether every shape of another range is in this one.
func (r Range) Covers(other Range) bool {
	if r.UpTo.InStep {
		isLine := other.UpTo.InStep || other.Exact()
		if !isLine || !r.inStep(&other.Problem) || !r.inStep(new(other.Largest().Problem)) {
			return false
		}
	}
	return r.eachExtent(other, func(a, b span) bool { return a.least <= b.least && b.most <= a.most })
}

// Overlaps reports whether the sizes and strides of two ranges overlap, each taken by itself.
func (r Range) Overlaps(other Range) bool {
	return r.eachExtent(other, func(a, b span) bool { return a.least <= b.most && b.least <= a.most })
}

// eachExtent reports whether two ranges differ only in their extents, and every one of those passes a test.
func (r Range) eachExtent(other Range, test func(a, b span) bool) bool {
	if r.Problem.Unsized() != other.Problem.Unsized() {
		return false
	}
	theirs := other.spans()
	for i, ours := range r.spans() {
		if !test(ours, theirs[i]) {
			return false
		}
	}
	return true
}

// A span is the values that an extent takes in a range.
type span struct{ least, most int }

func (r Range) spans() [extentCount]span {
	least, most := r.Problem, r.Largest().Problem
	return [...]span{
		ExtentM:       {least.M, most.M},
		ExtentN:       {least.N, most.N},
		ExtentK:       {least.K, most.K},
		ExtentBatch:   {least.Batch, most.Batch},
		ExtentStrideA: r.Strides.A.span(),
		ExtentStrideB: r.Strides.B.span(),
		ExtentStrideC: r.Strides.C.span(),
	}
}

func (s span) String() string {
	if s.least == s.most {
		return strconv.Itoa(s.least)
	}
	return fmt.Sprintf("%d-%d", s.least, s.most)
}

// String returns a short label, such as "q8_0 17-32x384x384 weights" or "f32 64x64x64 NN, lda=80".
func (r Range) String() string {
	spans := r.spans()
	parts := []string{r.Problem.label(spans[ExtentM], spans[ExtentN], spans[ExtentK], spans[ExtentBatch])}
	if r.UpTo.InStep {
		parts = append(parts, "in step")
	}
	for operand, strides := range [3]StrideRange{r.Strides.A, r.Strides.B, r.Strides.C} {
		if strides.Most > 0 {
			parts = append(parts, fmt.Sprintf("%s=%v", strideNames[operand], strides.span()))
		}
	}
	return strings.Join(parts, ", ")
}

// compareRanges orders ranges by their smallest problems, and then by how far they reach.
func compareRanges(a, b Range) int {
	if order := compareProblems(a.Problem, b.Problem); order != 0 {
		return order
	}
	theirs := b.spans()
	for i, ours := range a.spans() {
		if ours != theirs[i] {
			return cmp.Or(cmp.Compare(ours.least, theirs[i].least), cmp.Compare(ours.most, theirs[i].most))
		}
	}
	return compareBools(a.UpTo.InStep, b.UpTo.InStep)
}

func (s StrideRange) span() span {
	if s == (StrideRange{}) {
		return span{0, maxStride}
	}
	return span{s.Least, s.Most}
}

func (s StrideRange) admits(stride int) bool {
	span := s.span()
	return span.least <= stride && stride <= span.most
}

// MarshalText returns "dense", a stride such as "80", or strides such as "100-800".
func (s StrideRange) MarshalText() ([]byte, error) {
	if s.Dense {
		return []byte("dense"), nil
	}
	return []byte(s.span().String()), nil
}

// UnmarshalText reads what [StrideRange.MarshalText] returns.
func (s *StrideRange) UnmarshalText(text []byte) error {
	if strings.EqualFold(string(text), "dense") {
		*s = StrideRange{Dense: true}
		return nil
	}
	first, last, isSpan := strings.Cut(string(text), "-")
	if !isSpan {
		last = first
	}
	least, leastErr := strconv.Atoi(first)
	most, mostErr := strconv.Atoi(last)
	if leastErr != nil || mostErr != nil || least < 1 {
		return fmt.Errorf(`a stride is %.40q, want "dense", a number such as "80", or a range such as "100-800"`, text)
	}
	*s = StrideRange{Least: least, Most: most}
	return nil
}
