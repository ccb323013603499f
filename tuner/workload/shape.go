package workload

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/autotune/autotune/profiles"
)

// FromShape returns the workload of one problem.
//
// The shape is "MxNxK". The type is "f32", which is the default, or "f64" for a product of two
// matrices, and any other name of a [profiles.Type] for a product with stored weights. Any of
// "+weights", "+bf16-input", "+scale", "+bias" and "+relu" may follow, and each implies stored
// weights, as in "f32+weights" or "sfp+bf16-input+scale". The types "relu", "relu-in-place" and
// "relu-gradient" take one to three sizes and run over their product.
//
// The transposes are "NN", "NT", "TN" or "TT". If empty they are "NN", or for weights "NT".
func FromShape(shape, typ, trans string) (Workload, error) {
	item, err := parseItem(splitShape(shape), typ, trans)
	if err != nil {
		return Workload{}, err
	}
	return Workload{Name: item.Problem.String(), Items: []Item{item}}, nil
}

// ParseProblem returns the problem of [FromShape], even if its operands are too large to run.
func ParseProblem(shape, typ, trans string) (profiles.Problem, error) {
	item, err := parseItem(splitShape(shape), typ, trans)
	if errors.Is(err, errTooLarge) {
		err = nil
	}
	return item.Problem, err
}

var timesSign = regexp.MustCompile(`\s*[xX×*]\s*`)

func splitShape(shape string) []string { return timesSign.Split(strings.TrimSpace(shape), -1) }

func parseItem(sizes []string, typ, trans string) (Item, error) {
	item, err := parseType(typ)
	if err != nil {
		return Item{}, err
	}
	p := &item.Problem
	if err := cmp.Or(setSizes(p, sizes), setTrans(p, trans)); err != nil {
		return Item{}, err
	}
	*p = p.Dense()
	return item, item.check()
}

// typeSpellings maps the names that frameworks print to this project's.
var typeSpellings = map[string]string{
	"float32": "f32", "fp32": "f32", "float": "f32", "float64": "f64", "fp64": "f64", "double": "f64",
	"float16": "f16", "fp16": "f16", "half": "f16", "bfloat16": "bf16",
}

// parseType returns an item without sizes.
func parseType(typ string) (Item, error) {
	words := strings.Split(strings.ToLower(strings.TrimSpace(typ)), "+")
	var p profiles.Problem
	if strings.HasPrefix(words[0], "relu") {
		err := p.Op.UnmarshalText([]byte(strings.TrimSpace(typ)))
		return newItem(p, ""), err
	}
	if name := strings.TrimPrefix(words[0], "torch."); words[0] != "" {
		if err := p.Type.UnmarshalText([]byte(cmp.Or(typeSpellings[name], name))); err != nil {
			return Item{}, err
		}
	}
	switch {
	case p.Type == profiles.F64 && len(words) > 1:
		return Item{}, fmt.Errorf("type %q: f64 is not a format of stored weights", typ)
	case p.Type > profiles.F64 || len(words) > 1:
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
			return Item{}, fmt.Errorf("type %q: unknown +%s (want +weights, +bf16-input, +scale, +bias, +relu)", typ, word)
		}
	}
	return item, nil
}

func setSizes(p *profiles.Problem, sizes []string) error {
	isReLU := p.Op.Elementwise()
	if len(sizes) > 3 || len(sizes) < 3 && !isReLU {
		return fmt.Errorf("shape %q is not MxNxK, such as 64x256x128", strings.Join(sizes, "x"))
	}
	mnk := []int{1, 1, 1}
	for i, text := range sizes {
		size, err := parseWhole("MNK"[i:i+1], text, math.MaxInt32)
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

func setTrans(p *profiles.Problem, trans string) error {
	trans = strings.ToUpper(strings.TrimSpace(trans))
	switch {
	case trans == "":
	case len(trans) != 2 || strings.Trim(trans, "NT") != "":
		return fmt.Errorf("unknown transposes %q (want NN, NT, TN, TT)", trans)
	case p.Op == profiles.MatMul:
		p.TransA, p.TransB = trans[0] == 'T', trans[1] == 'T'
	case trans != p.Trans():
		return fmt.Errorf("%v %v problems are always %s, not %s", p.Type, p.Op, p.Trans(), trans)
	}
	return nil
}

var (
	decimal    = regexp.MustCompile(`^\+?[1-9]\d*([.,]\d+)?([eE]\+?\d+)?$`)
	groupMarks = strings.NewReplacer(" ", "", "_", "", "'", "", "’", "", "\u00a0", "", "\u202f", "")
	grouped    = regexp.MustCompile(`^\d{1,3}([ _'’\x{a0}\x{202f}]\d{3})+$`)
	ambiguous  = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`) // thousands in one country, decimals in another
)

// parseWhole reads a positive whole number, also as a spreadsheet shows it: 1 024, 1024.0 or 1.024E+03.
func parseWhole(what, text string, limit int64) (int64, error) {
	text = strings.TrimSpace(text)
	if ambiguous.MatchString(text) {
		return 0, fmt.Errorf("%s is %q, which has two readings; write digits only", what, text)
	}
	if grouped.MatchString(text) {
		text = groupMarks.Replace(text)
	}
	n, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil || !decimal.MatchString(text) || n != math.Trunc(n) || n < 1 || n > float64(limit) {
		return 0, fmt.Errorf("%s is %.40q, want a whole number from 1 to %d", what, text, limit)
	}
	return int64(n), nil
}
