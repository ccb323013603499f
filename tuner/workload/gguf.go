package workload

import (
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/autotune/autotune/tuner/internal/gguf"
)

// A header does not say how a tensor is used, but GGUF's standard names do. The patterns are for
// names without their layer and ".weight".
var (
	ggufLayer = regexp.MustCompile(`(blk|convnext|posnet)\.\d+\.`)
	// These are looked up, convolved, or applied element by element.
	ggufNotMultiplied = regexp.MustCompile(`embed|norm|(^|[._])(embd|conv|conv\d|conv1d|lerp)([._]|$)` +
		`|(^|[._])(token_types|rel_b|ape|tid2eid|d2t|dw|gamma|act|sinks|base|scale|bias|probs_b)$` +
		`|^rope_|^ssm_[ad]$|^time_mix_(first|decay|ln|[wav]0|k_k|k_a|r_k)$`)
	// These stack matrices that every row visits, or that each row visits some of.
	ggufHeads   = regexp.MustCompile(`^(attn_[kv]_b|attn_output_a|altup_(unembd_)?proj|time_mix_w2)$`)
	ggufExperts = regexp.MustCompile(`_(ch)?exps$`)
	// Early files gave each expert a tensor, with its number after the name.
	ggufExpertNumber = regexp.MustCompile(`(ffn_(?:gate|up|down))\.\d+`)
	// These are multiplied even where they have one row.
	ggufOneRow = regexp.MustCompile(`^(ffn_gate_inp_shexp|cls|cls\.output)$`)
)

func readGGUF(r io.Reader, at place, o Options) (Workload, error) {
	h, err := gguf.Read(r)
	if err == nil && h.Integers["split.count"] > 1 {
		h, err = joinGGUF(h, at)
	}
	if err != nil {
		return Workload{}, err
	}
	architecture := h.Strings["general.architecture"]
	visited := int(min(h.Integers[architecture+".expert_used_count"], maxSize))
	// Without an output matrix the logits come from the token embeddings. An encoder has no logits.
	causal, stated := h.Integers[architecture+".attention.causal"]
	tied := (causal != 0 || !stated) && !slices.ContainsFunc(h.Tensors, func(t gguf.Tensor) bool { return t.Name == "output.weight" })

	m := newModel()
	for _, tensor := range h.Tensors {
		m.addGGUF(tensor, tied, visited)
	}
	return m.passes(o), nil
}

func (m *model) addGGUF(tensor gguf.Tensor, tied bool, visited int) {
	name := ggufExpertNumber.ReplaceAllString(tensor.Name, "${1}_exps")
	label := printable(strings.TrimSuffix(ggufLayer.ReplaceAllString(name, ""), ".weight"))
	if tied && label == "token_embd" {
		label = tiedLabel
	}
	sizes := slices.Concat(tensor.Sizes, []int{1, 1, 1, 1, 1})
	if strings.HasPrefix(name, "posnet.") && sizes[0] == 1 {
		sizes = sizes[1:] // a convolution one frame wide
	}
	x := matrix{label: label, k: sizes[0], n: sizes[1], stacked: sizes[2]}
	var ok bool
	if x.format, ok = tensor.Type.Format(); !ok {
		x.lacked = tensor.Type.String()
	}
	switch isExperts := ggufExperts.MatchString(label); {
	case slices.Max(sizes[1:]) == 1 && !ggufOneRow.MatchString(label): // a vector
	case ggufNotMultiplied.MatchString(label) || slices.Min(sizes) == 0 || sizes[3] > 1,
		x.stacked > 1 && !isExperts && !ggufHeads.MatchString(label):
		m.notMultiplied(label)
	case !isExperts:
		m.addMatrix(x)
	case visited < 1:
		m.passOver(label, "the header does not say how many experts a row uses")
	default:
		m.addExperts(name, x, visited)
	}
}

// joinGGUF returns the metadata of a split model with the tensors of all its parts, given any one.
func joinGGUF(given gguf.Header, at place) (whole gguf.Header, err error) {
	number, count := given.Integers["split.no"], given.Integers["split.count"]
	if count > math.MaxUint16 || number < 0 || number >= count {
		return whole, fmt.Errorf("GGUF header: split.no is %d and split.count is %d", number, count)
	}
	ending := func(i int64) string { return fmt.Sprintf("-%05d-of-%05d.gguf", i+1, count) }
	prefix, ok := strings.CutSuffix(at.name, ending(number))
	if !ok {
		return whole, fmt.Errorf("part %d of a model in %d files; to find the others, its name must end in %s", number+1, count, ending(number))
	}
	var names []string
	for i := range count {
		names = append(names, prefix+ending(i))
	}
	var tensors []gguf.Tensor
	err = at.readParts(names, func(i int, r io.Reader) error {
		part, err := gguf.Read(r)
		switch {
		case err != nil:
			return err
		case part.Integers["split.no"] != int64(i) || part.Integers["split.count"] != count:
			return fmt.Errorf("its header says that it is part %d of %d", part.Integers["split.no"]+1, part.Integers["split.count"])
		case len(tensors)+len(part.Tensors) > maxTensors:
			return errTooManyTensors
		case i == 0:
			whole = part
		}
		tensors = append(tensors, part.Tensors...)
		return nil
	})
	if want, stated := given.Integers["split.tensors.count"]; err == nil && stated && want != int64(len(tensors)) {
		err = fmt.Errorf("the %d parts hold %d tensors, not %d, so they are not all of one model", count, len(tensors), want)
	}
	whole.Tensors = tensors
	return whole, err
}
