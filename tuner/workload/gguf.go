package workload

import (
	"bufio"
	"regexp"
	"slices"
	"strings"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/internal/gguf"
)

var (
	// A header does not say how a tensor is used, but GGUF's standard names do. These matrices are
	// looked up, convolved or applied element by element.
	notMultiplied = regexp.MustCompile(`embd|embed|token_types|_rel_b|norm|conv1d|conv\.|ssm_[ad]$|time_mix_first|bias$`)
	layerNumber   = regexp.MustCompile(`blk\.\d+\.`)
)

// readGGUF gives the products of one pass at each batch size: the batch times each weight matrix.
func readGGUF(r *bufio.Reader, o Options) (Workload, error) {
	h, err := gguf.Read(r)
	if err != nil {
		return Workload{}, err
	}
	header := ggufHeader(h)
	t := newTally()
	matrices := header.matrices(t)
	for _, batch := range o.batchesOr(1, 128) {
		for _, m := range matrices {
			// Each row goes to some of a tensor's experts, and the rows are taken to spread evenly.
			routed := clampedProduct(batch, m.expertsUsed)
			busy := min(m.experts, routed)
			t.add(weights(m.format, (routed-1)/busy+1, m.n, m.k, m.label).times(int64(busy)))
		}
	}
	w := t.workload()
	w.Total, w.usesBatches = "one pass at each batch size, products with stored weights only", true
	if parts := header.Integers["split.count"]; parts > 1 {
		w.notef("the model is split into %d files, and only this one's tensors are counted", parts)
	}
	return w, nil
}

type ggufHeader gguf.Header

// ggufMatrix is a tensor that activations are multiplied by. Most are a single expert.
type ggufMatrix struct {
	label                string
	format               profiles.Type
	n, k                 int
	experts, expertsUsed int
}

// matrices returns the tensors that give products, and tells t of the others, vectors aside.
func (h ggufHeader) matrices(t *tally) (matrices []ggufMatrix) {
	tied, used := h.tiedOutput(), h.Integers[h.Strings["general.architecture"]+".expert_used_count"]
	for _, tensor := range h.Tensors {
		label := strings.TrimSuffix(layerNumber.ReplaceAllString(printable(tensor.Name), ""), ".weight")
		if tied && label == "token_embd" {
			label = "output (tied)"
		}
		sizes := slices.Concat(tensor.Sizes, []int{1, 1, 1, 1})
		k, n, experts := sizes[0], sizes[1], sizes[2]
		format, ok := tensor.Type.Format()
		switch {
		case !ok:
			t.passOver(label, "no kernels for "+tensor.Type.String())
		case slices.Max(sizes[1:]) == 1: // a vector
		case notMultiplied.MatchString(label) || slices.Min(sizes) == 0 || sizes[3] > 1 ||
			experts > 1 && !strings.HasSuffix(label, "_exps"):
			t.passOver(label, "not used as a plain product")
		case experts > 1 && used == 0:
			t.passOver(label, "the header does not say how many experts a row uses")
		default:
			matrices = append(matrices, ggufMatrix{label, format, n, k, experts, int(min(max(used, 1), int64(experts)))})
		}
	}
	return matrices
}

// tiedOutput reports whether the model gets its logits from the token embeddings. An encoder has
// no logits, and a split model may have its output matrix in another file.
func (h ggufHeader) tiedOutput() bool {
	causal, stated := h.Integers[h.Strings["general.architecture"]+".attention.causal"]
	hasOutput := slices.ContainsFunc(h.Tensors, func(t gguf.Tensor) bool { return t.Name == "output.weight" })
	return !hasOutput && (causal != 0 || !stated) && h.Integers["split.count"] <= 1
}
