package workload

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
)

// byLayer is a positive size that a model gives once, or for each of its layers. It is nil if it gives none.
type byLayer []int

const mostLayers = 4096

func byLayerOf[N int64 | float64](numbers ...N) (sizes byLayer) {
	for _, n := range numbers[:min(len(numbers), mostLayers)] {
		sizes = append(sizes, int(max(min(n, maxSize), 0)))
	}
	if sizes.most() == 0 {
		return nil
	}
	return sizes
}

func (b byLayer) most() int {
	if b == nil {
		return 0
	}
	return slices.Max(b)
}

// at returns the size in a layer, which may be 0.
func (b byLayer) at(layer int) int {
	if layer < len(b) {
		return b[layer]
	}
	return b.most()
}

var (
	firstNumber = regexp.MustCompile(`\d+`)
	layerNumber = regexp.MustCompile(`(?:^|\.)(\d+)\.`)
)

// of returns the size in a tensor's layer, or else the largest.
func (b byLayer) of(tensor string) int {
	if number := layerNumber.FindStringSubmatch(tensor); number != nil {
		if layer, err := strconv.Atoi(number[1]); err == nil && layer < len(b) && b[layer] > 0 {
			return b[layer]
		}
	}
	return b.most()
}

// A config is what config.json says of a model that its tensors do not.
type config struct {
	expertCount, visited byLayer
	hiddenSize           int
}

// Every family of models has its own keys, made of the same few words.
var (
	expertCountKey = regexp.MustCompile(`^(moe_)?(n|num)_(local_|routed_|moe_)?experts?$`)
	visitedKey     = regexp.MustCompile(`experts?_per_tok(en)?$|^top_?k_experts$|^(moe|router|expert)_(router_)?(top_?)?k$|^(n|num)_(selected|active|activated)_experts$`)
	hiddenSizeKey  = regexp.MustCompile(`^(hidden_size|d_model)$`)
	// Python writes these bare. Strings are matched too, so that those inside one stay as they are.
	stringOrNonFinite = regexp.MustCompile(`("(?:[^"\\]|\\.)*")|-?Infinity|NaN`)
)

func (p place) readConfig() (config, error) {
	text, err := p.readText("config.json")
	if err != nil {
		return config{}, err
	}
	text = stringOrNonFinite.ReplaceAllStringFunc(text, func(token string) string {
		if token[0] == '"' {
			return token
		}
		return "null"
	})
	var object map[string]any
	if err := json.Unmarshal([]byte(text), &object); err != nil {
		return config{}, err
	}
	return config{lookUp(object, expertCountKey), lookUp(object, visitedKey), lookUp(object, hiddenSizeKey).most()}, nil
}

// lookUp returns the size under a key of the object or else of those inside it, the text model's first.
func lookUp(object map[string]any, key *regexp.Regexp) byLayer {
	names := slices.Sorted(maps.Keys(object))
	for _, name := range names {
		if !key.MatchString(name) {
			continue
		}
		list, ok := object[name].([]any)
		if !ok {
			list = []any{object[name]}
		}
		numbers := make([]float64, len(list))
		for i := range list {
			numbers[i], _ = list[i].(float64)
		}
		if sizes := byLayerOf(numbers...); sizes != nil {
			return sizes
		}
	}
	if i := slices.Index(names, "text_config"); i > 0 {
		names[0], names[i] = names[i], names[0]
	}
	for _, name := range names {
		if inner, ok := object[name].(map[string]any); ok {
			if sizes := lookUp(inner, key); sizes != nil {
				return sizes
			}
		}
	}
	return nil
}
