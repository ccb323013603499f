package workload

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/autotune/autotune/profiles"
)

// FromShape returns the workload of one problem.
//
// The shape is "MxNxK". Strides and a batch may follow, under the names of a shape list's columns:
// "64x64x64,lda=80,ldb=80,ldc=80,batch=12,shared_b".
//
// The type is "f32", which is the default, or "f64" for a product of two
// matrices, and any other name of a [profiles.Type] for a product with stored weights. Any of
// "+weights", "+bf16-input", "+scale", "+bias" and "+relu" may follow, and each implies stored
// weights, as in "f32+weights" or "sfp+bf16-input+scale". With "f16+matrix" and "bf16+matrix", B
// is a matrix of the caller's in that type. The types "relu", "relu-in-place" and "relu-gradient" take
// one to three sizes and run over their product.
//
// The transposes are "NN", "NT", "TN" or "TT". If empty they are "NN", or for weights "NT".
func FromShape(shape, typ, trans string) (Workload, error) {
	w, err := fromShape(shape, typ, trans)
	if err != nil {
		return Workload{}, err
	}
	w.Name = w.Items[0].Problem.String()
	return w, nil
}

// ParseShape returns the shape of [FromShape], even if its operands are too large to run.
func ParseShape(shape, typ, trans string) (profiles.Shape, error) {
	w, err := fromShape(shape, typ, trans)
	if err != nil && !errors.Is(err, errTooLarge) {
		return profiles.Shape{}, err
	}
	return w.Items[0].Shape(), nil
}

func fromShape(shape, typ, trans string) (w Workload, err error) {
	r := row{typeColumn: typ, transColumn: trans}
	shape, err = r.cutOptions(shape)
	if err == nil {
		err = w.addRow(r, splitShape(shape))
	}
	return w, err
}

var timesSigns = strings.NewReplacer("X", "x", "×", "x", "*", "x")

// splitShape returns the sizes in "1x2x3" or "(1, 2, 3)".
func splitShape(shape string) []string {
	if tuples, ok := innermostTuples(shape); ok && len(tuples) == 1 {
		shape = tuples[0]
		if strings.Contains(shape, ",") {
			return strings.Split(strings.TrimRight(shape, ", "), ",")
		}
	}
	return strings.Split(timesSigns.Replace(shape), "x")
}

// parseType returns an item without sizes.
func parseType(typ string) (Item, error) {
	words := strings.Split(strings.ToLower(strings.TrimSpace(typ)), "+")
	var p profiles.Problem
	if strings.HasPrefix(words[0], "relu") {
		err := p.Op.UnmarshalText([]byte(strings.TrimSpace(typ)))
		return newItem(p, ""), err
	}
	if words[0] != "" {
		if err := p.Type.UnmarshalText([]byte(typeName(words[0]))); err != nil {
			return Item{}, err
		}
	}
	switch {
	case p.HalfB() && len(words) == 2 && words[1] == "matrix":
		return newItem(p, ""), nil
	case p.Type == profiles.F64 && len(words) > 1:
		return Item{}, fmt.Errorf("type %q: f64 is not a format of stored weights", typ)
	case p.Type != profiles.F32 && p.Type != profiles.F64 || len(words) > 1:
		p.Op, p.TransB = profiles.Weights, true
	}
	item := newItem(p, "")
	for _, word := range words[1:] {
		switch word {
		case "weights":
		case "bf16-input":
			item.Problem.BF16Input = true
		case "scale":
			item.Scale = true
		case "bias":
			item.Bias = true
		case "relu":
			item.ReLU = true
		default:
			return Item{}, fmt.Errorf("type %q: unknown +%s (want +weights, +bf16-input, +scale, +bias, +relu; or f16+matrix or bf16+matrix)", typ, word)
		}
	}
	return item, nil
}

func setSizes(p *profiles.Problem, sizes []string) error {
	isReLU := p.Op.Elementwise()
	if len(sizes) > 3 || len(sizes) < 3 && !isReLU {
		return fmt.Errorf("shape %.60q is not MxNxK, such as 64x256x128, or 64x256x128,batch=8 for a batch", strings.Join(sizes, "x"))
	}
	mnk := []int{1, 1, 1}
	for i, text := range sizes {
		size, err := parseWhole("MNK"[i:i+1], text, maxSize)
		if err != nil {
			return err
		}
		mnk[i] = int(size)
	}
	p.M, p.N, p.K = mnk[0], mnk[1], mnk[2]
	if isReLU {
		p.M, p.N, p.K = 1, clampedProduct(mnk...), 1
	}
	return nil
}

// clampedProduct multiplies sizes without overflow. A clamped result is past the memory limit.
func clampedProduct(sizes ...int) int {
	product := 1.0
	for _, size := range sizes {
		product *= float64(size)
	}
	return int(min(product, min(1<<53, math.MaxInt)))
}
