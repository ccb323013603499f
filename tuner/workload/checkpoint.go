package workload

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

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
	torchDown   = regexp.MustCompile(`(down_proj|w2)$`)
)

var safetensorsFormats = map[string]profiles.Type{"F32": profiles.F32, "F16": profiles.F16, "BF16": profiles.BF16}

// packedValues gives how many weights an element of these types is taken to hold, at four bits each.
var packedValues = map[string]int{"I32": 8, "U32": 8, "U8": 2}

// A checkpoint is what the tensors of a safetensors model say about one another.
type checkpoint struct {
	*model
	tied    string // the name of the token embeddings, if they give the logits too
	width   int    // of the token embeddings
	conv1D  bool
	visited func() (int, error) // experts, by each row
}

// checkpointOf returns the model of the tensors, which are all that it has if whole is set.
func checkpointOf(tensors map[string]safetensor, at place, whole bool) *model {
	c := checkpoint{model: newModel(), visited: sync.OnceValues(at.expertsVisited)}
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
	for _, name := range names {
		c.addTensor(name, tensors[name])
	}
	return c.model
}

func (t safetensor) sizes() (sizes []int) {
	for _, size := range t.Shape {
		sizes = append(sizes, int(min(size, maxSize)))
	}
	return sizes
}

func (c checkpoint) addTensor(name string, t safetensor) {
	sizes := t.sizes()
	if len(sizes) < 2 {
		return
	}
	module := torchExpert.ReplaceAllString(strings.TrimSuffix(name, ".weight"), "${1}experts.")
	x := matrix{label: printable(fmt.Sprintf("%.100s", torchLayer.ReplaceAllString(module, ""))), stacked: 1}
	isExperts := torchExpert.MatchString(module)
	format, ok := safetensorsFormats[t.Type]
	switch {
	case isExperts && t.Type == "U8" && len(sizes) == 4 && sizes[3] == 16 && strings.HasSuffix(module, "_blocks"):
		format, sizes = profiles.MXFP4, []int{sizes[0], sizes[1], clampedProduct(sizes[2], 32)}
	case !ok:
		x.lacked = printable(fmt.Sprintf("%.20s", t.Type))
		sizes[len(sizes)-1] = clampedProduct(sizes[len(sizes)-1], cmp.Or(packedValues[t.Type], 1))
	}
	swapped := c.conv1D && torchConv1D.MatchString(module) || strings.HasSuffix(module, ".kernel") // Flax's name
	if isExperts && len(sizes) == 3 {
		// Stacks come both ways round, but the model's width is N on the way down and K on the way up.
		x.stacked, sizes = sizes[0], sizes[1:]
		down := torchDown.MatchString(module)
		swapped = ok && (down && sizes[1] == c.width || !down && sizes[0] == c.width)
	}
	x.format, x.n, x.k = format, sizes[0], sizes[1]
	if swapped {
		x.n, x.k = x.k, x.n
	}

	switch {
	case len(sizes) > 2 || min(x.n, x.k, x.stacked) == 0:
		c.notMultiplied(x.label)
	case name == c.tied && name != "":
		x.label = tiedLabel
		c.addMatrix(x)
	case torchNotMultiplied.MatchString(module) && !torchProjection.MatchString(module):
		c.notMultiplied(x.label)
	case !isExperts:
		c.addMatrix(x)
	default:
		if visited, err := c.visited(); err != nil {
			c.passOver(x.label, "only config.json says how many experts a row uses: "+err.Error())
		} else {
			c.addExperts(module, x, visited)
		}
	}
}

// expertsVisited returns how many experts each row visits, which no header says.
func (p place) expertsVisited() (int, error) {
	text, err := p.readText("config.json")
	if err != nil {
		return 0, withoutPath(err)
	}
	type counts struct {
		PerTok   int32 `json:"num_experts_per_tok"`
		PerToken int32 `json:"num_experts_per_token"`
		TopK     int32 `json:"top_k_experts"`
	}
	var config struct {
		counts
		Text counts `json:"text_config"`
	}
	if err := json.Unmarshal([]byte(text), &config); err != nil {
		return 0, err
	}
	for _, c := range []counts{config.counts, config.Text} {
		if visited := max(c.PerTok, c.PerToken, c.TopK); visited > 0 {
			return int(visited), nil
		}
	}
	return 0, errors.New("it has no num_experts_per_tok")
}
