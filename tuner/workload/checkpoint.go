package workload

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune/autotune/profiles"
)

// Safetensors has no standard names. These are the habits of PyTorch's models, for names without ".weight".
var (
	torchLayer  = regexp.MustCompile(`^(.*?\.)?\d+\.`)
	torchExpert = regexp.MustCompile(`(^|\.)experts\.(\d+\.|expert_\d+\.)?`)
	torchTokens = regexp.MustCompile(`(^|\.)(embed_tokens|wte|tok_embeddings|shared)$|^(transformer\.)?word_embeddings$|^backbone\.embeddings?$`)
	torchOutput = regexp.MustCompile(`(^|\.)(lm_head|embed_out)(\.|$)|^(output|head|proj_out)$`)
	// The last part of the name of what is looked up, applied element by element, or goes with quantised weights.
	torchNotMultiplied = regexp.MustCompile(`(?i)(^|[._])(emb|embeds?|embeddings?|wte|wpe|(layer|rms)?norm|ln)(_[^.]*|\d*)$` +
		`|(^|[._])(bias|biases|bias_table|scales?|scale_inv|q?zeros|zero_point|ids|index|mask|a_log|time_faaaa|tokens?)$|(^|\.)shared$`)
	torchProjection = regexp.MustCompile(`(embed_out|proj|projection|mapping_in)$`)
	// GPT-2 stores these K×N. Later models keep the names and store them N×K.
	torchConv1D = regexp.MustCompile(`(^|\.)(c_attn|q_attn|c_fc|c_proj)$`)
	torchDown   = regexp.MustCompile(`(down|out|w2)[^.]*$`)
)

var safetensorsFormats = map[string]profiles.Type{"F32": profiles.F32, "F16": profiles.F16, "BF16": profiles.BF16}

// packedValues gives how many weights an element of these types is taken to hold, at four bits each.
var packedValues = map[string]int{"I32": 8, "U32": 8, "U8": 2}

// A checkpoint is what the tensors of a safetensors model say about one another.
type checkpoint struct {
	*model
	tied   string // the name of the token embeddings, if they give the logits too
	width  int    // of the token embeddings
	conv1D bool
	// stacksKByN says that the matrices in a stack of experts are stored K×N.
	stacksKByN bool
	config
}

// checkpointOf returns the workload of the tensors, which are all that their model has if whole is set.
func checkpointOf(tensors map[string]safetensor, at place, whole bool, o Options) (Workload, error) {
	c := checkpoint{model: newModel()}
	names := slices.Sorted(maps.Keys(tensors))
	hasOutput := false
	for _, name := range names {
		module, sizes := strings.TrimSuffix(name, ".weight"), tensors[name].sizes()
		switch {
		case len(sizes) != 2:
		case torchOutput.MatchString(module):
			hasOutput = true
		case torchTokens.MatchString(module) && c.tied == "":
			c.tied, c.width = name, sizes[1]
		case strings.HasSuffix(module, "c_attn"):
			c.conv1D = sizes[1] > sizes[0] // it widens, to queries, keys and values
		}
	}
	if hasOutput || !whole {
		c.tied = ""
	}
	if err := c.readExperts(tensors, at); err != nil {
		return Workload{}, fmt.Errorf("config.json, which alone says how many experts a row uses: %w", withoutPath(err))
	}
	for _, name := range names {
		c.addTensor(name, tensors[name])
	}
	return c.passes(o), nil
}

// readExperts reads the config if any tensor may hold experts, and works out how their stacks are stored.
func (c *checkpoint) readExperts(tensors map[string]safetensor, at place) (err error) {
	var named, stacked bool
	for name, t := range tensors {
		named, stacked = named || torchExpert.MatchString(name), stacked || len(t.Shape) > 2
	}
	if !named && !stacked {
		return nil
	}
	c.config, err = at.readConfig()
	if err != nil && (named || !errors.Is(err, fs.ErrNotExist)) { // without a config, a stack may well be a convolution
		return err
	}
	c.width = cmp.Or(c.width, c.hiddenSize)
	votes := 0.0
	for name, t := range tensors {
		sizes := t.sizes()
		switch {
		case !c.holdsExperts(name, sizes):
		case c.visited == nil:
			return errors.New("it has no num_experts_per_tok, or key of the same meaning")
		case len(sizes) == 3 && sizes[1] != sizes[2] && slices.Contains(sizes[1:], c.width):
			// The model's width is K on the way up, where a gated layer has most of its weights, and N on the way down.
			vote := float64(sizes[1]) * float64(sizes[2])
			if (sizes[1] == c.width) == torchDown.MatchString(strings.TrimSuffix(name, ".weight")) {
				vote = -vote
			}
			votes += vote
		}
	}
	c.stacksKByN = votes > 0
	return nil
}

// holdsExperts reports whether a tensor is one expert's matrix, or a stack of as many matrices as there are experts.
func (c checkpoint) holdsExperts(name string, sizes []int) bool {
	return len(sizes) > 1 && torchExpert.MatchString(name) || len(sizes) > 2 && sizes[0] > 1 && sizes[1] > 1 && sizes[0] == c.expertCount.of(name)
}

// bytes returns the size of the tensor, whose type names its bits.
func (t safetensor) bytes() float64 {
	bits, _ := strconv.Atoi(firstNumber.FindString(t.Type))
	bytes := float64(cmp.Or(min(bits, 128), 8)) / 8
	for _, size := range t.sizes() {
		bytes *= float64(size)
	}
	return bytes
}

func (t safetensor) sizes() (sizes []int) {
	for _, size := range t.Shape {
		sizes = append(sizes, int(min(size, maxSize)))
	}
	return sizes
}

func (c checkpoint) addTensor(name string, t safetensor) {
	sizes := t.sizes()
	c.bytes += t.bytes()
	if len(sizes) < 2 {
		return
	}
	module := torchExpert.ReplaceAllString(strings.TrimSuffix(name, ".weight"), "${1}experts.")
	x := matrix{label: printable(fmt.Sprintf("%.100s", torchLayer.ReplaceAllString(module, ""))), stacked: 1}
	isExperts := c.holdsExperts(name, sizes)
	format, ok := safetensorsFormats[t.Type]
	switch {
	case isExperts && t.Type == "U8" && len(sizes) == 4 && sizes[3] == 16 && strings.HasSuffix(module, "_blocks"):
		format, sizes = profiles.MXFP4, []int{sizes[0], sizes[1], clampedProduct(sizes[2], 32)}
	case !ok:
		x.lacked = printable(fmt.Sprintf("%.20s", t.Type))
		sizes[len(sizes)-1] = clampedProduct(sizes[len(sizes)-1], cmp.Or(packedValues[t.Type], 1))
	}
	swapped := c.conv1D && torchConv1D.MatchString(module) || strings.HasSuffix(module, ".kernel") // Flax's name
	switch count := c.expertCount.of(name); {
	case isExperts && len(sizes) == 3:
		x.stacked, sizes, swapped = sizes[0], sizes[1:], ok && c.stacksKByN
	case isExperts && len(sizes) == 2 && count > 0 && sizes[0]%count == 0 && torchExpert.FindStringSubmatch(name)[2] == "":
		// It has no expert's number, so it holds them all, one below the other, as in DBRX.
		x.stacked = count
		sizes[0] /= count
		swapped = torchDown.MatchString(module)
	}
	x.format, x.n, x.k = format, sizes[0], sizes[1]
	x.logits = torchOutput.MatchString(module)
	if swapped {
		x.n, x.k = x.k, x.n
	}

	switch {
	case len(sizes) > 2 || min(x.n, x.k, x.stacked) == 0:
		c.notMultiplied(x.label)
	case name == c.tied && name != "":
		x.label, x.logits = tiedLabel, true
		c.addMatrix(x)
	case torchNotMultiplied.MatchString(module) && !torchProjection.MatchString(module):
		c.notMultiplied(x.label)
	case !isExperts:
		c.addMatrix(x)
	default:
		c.addExperts(module, x, c.visited.of(name))
	}
}
