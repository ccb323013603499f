package workload

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/autotune/autotune/kernels/gguf"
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
	h, err := readAllParts(r, at)
	if err != nil {
		return Workload{}, err
	}
	if kind := h.Metadata["general.type"]; kind == "imatrix" || kind == "adapter" {
		return Workload{}, fmt.Errorf("a GGUF file of type %s, not a model; name the model that it belongs to", kind)
	}
	if len(h.Tensors) == 0 {
		return Workload{}, errors.New("a GGUF file without tensors, such as a bare vocabulary, not a model")
	}
	keys := ggufKeys(h.Metadata)
	// Without an output matrix the logits come from the token embeddings. An encoder has no logits.
	_, noOutput := h.Tensor("output.weight")
	decodes := keys.value("attention.causal") != false
	tied := decodes && noOutput != nil
	experts := keys.sizes("expert_count")
	visited := keys.sizes("expert_used_count")

	m := newModel()
	for _, tensor := range h.Tensors {
		m.addGGUF(tensor, tied, experts.of(tensor.Name), visited.of(tensor.Name))
	}
	if decodes && m.matrices != nil {
		m.attention = attentionOf(keys)
	}
	return m.passes(o), nil
}

// ggufKeys are a file's metadata. Its methods take a key without the name of the architecture.
type ggufKeys map[string]any

func (k ggufKeys) value(key string) any {
	architecture, _ := k["general.architecture"].(string)
	return k[architecture+"."+key]
}

func (k ggufKeys) sizes(key string) byLayer {
	if list, ok := k.value(key).([]int64); ok {
		return byLayerOf(list...)
	}
	n, _ := k.value(key).(int64)
	return byLayerOf(n)
}

func (k ggufKeys) size(key string) int { return k.sizes(key).most() }

func (m *model) addGGUF(tensor gguf.Tensor, tied bool, experts, visited int) {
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
	x.logits = label == "output" || label == tiedLabel
	var ok bool
	x.format, ok = tensor.Type.Format()
	if !ok {
		x.lacked = tensor.Type.String()
		m.bytes += float64(sizes[0]) * float64(sizes[1]) * float64(sizes[2]) / 2 // such types take about four bits a value
	}
	m.bytes += float64(tensor.Bytes)
	switch isExperts := ggufExperts.MatchString(label) || x.stacked > 1 && x.stacked == experts && !ggufHeads.MatchString(label); {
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

// readAllParts returns the header of a whole model, given any one of its files.
func readAllParts(r io.Reader, at place) (gguf.Header, error) {
	h, err := gguf.ReadHeader(r)
	if err != nil {
		return h, err
	}
	names, err := h.PartNames(at.name)
	if len(names) <= 1 {
		return h, err
	}
	parts := make([]gguf.Header, len(names))
	err = at.readParts(names, func(i int, r io.Reader) (err error) {
		parts[i], err = gguf.ReadHeader(r)
		return err
	})
	if err != nil {
		return h, err
	}
	return gguf.Join(names, parts)
}
