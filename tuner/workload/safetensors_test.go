package workload

import (
	"fmt"
	"strings"
	"testing"
)

// safetensorsFile returns a header, given tensors written as "name type sizes".
func safetensorsFile(tensors ...string) string {
	text := []byte(`{"__metadata__":{"format":"pt"}`)
	for _, tensor := range tensors {
		fields := append(strings.Fields(tensor), "")
		text = fmt.Appendf(text, `,%q:{"dtype":%q,"shape":[%s],"data_offsets":[0,0]}`, fields[0], fields[1], fields[2])
	}
	return littleEndian(string(text) + "}  ")
}

func TestSafetensors(t *testing.T) {
	w, err := readBatches(safetensorsFile(
		"model.embed_tokens.weight BF16 100,8",
		"model.layers.0.self_attn.q_proj.weight BF16 16,8",
		"model.layers.0.self_attn.q_proj.bias BF16 16",
		"model.layers.10.self_attn.q_proj.weight BF16 16,8",
		"model.layers.0.mlp.down_proj.weight F16 8,32",
		"model.layers.0.mlp.up_proj.weight F8_E4M3 86,8",
		"model.layers.0.mlp.up_proj.weight_scale_inv F32 2,2",
		"model.layers.0.conv1d.weight F32 8,1,4",
		"step I64",
	), 2)
	wantItems(t, w, err,
		"1 × bf16 1x100x8 weights, cold-weights: output (tied)",
		"1 × f16 2x8x32 weights, cold-weights: mlp.down_proj",
		"2 × bf16 2x16x8 weights, cold-weights: self_attn.q_proj")
	wantNotes(t, w, "about 25% of the model's bytes",
		"mlp.up_proj: no kernels for F8_E4M3, which has 43% of", "conv1d, mlp.up_proj.weight_scale_inv: not used")
}

func TestSafetensorsNames(t *testing.T) {
	for name := range strings.FieldsSeq(`w 0.weight time_embed.0.weight x_embedder.weight
		attn.in_proj_weight mlp.shared_experts.up_proj.weight mlp.gate.weight norm1.linear.weight attn.c_proj.weight embed_proj.weight`) {
		w, err := readBatches(safetensorsFile(name+" F32 4,8"), 2)
		if err != nil || w.Items[0].Problem.String() != "f32 2x4x8 weights" {
			t.Errorf("%s: got error %v and %v", name, err, w.Items)
		}
	}
	for name := range strings.FieldsSeq(`bert.embeddings.word_embeddings.weight embeddings.position_ids wpe.weight gpt_neox.embed_in.weight
		encoder.embed_positions.weight attn.relative_attention_bias.weight attn.q_norm.weight mixer.A_log q_proj.scales q_proj.qzeros`) {
		_, err := readString(safetensorsFile(name + " F32 4,8"))
		wantError(t, err, "not used as a plain product")
	}
}

func TestSafetensorsStoredKByN(t *testing.T) {
	for _, sizes := range [][2]string{{"8,24", "8,32"}, {"24,8", "32,8"}} {
		w, err := readBatches(safetensorsFile("h.0.attn.c_attn.weight F32 "+sizes[0], "h.0.mlp.c_fc.weight F32 "+sizes[1], "wte.weight F32 50,8"), 2)
		wantItems(t, w, err, "1 × f32 2x24x8 weights, cold-weights: attn.c_attn", "1 × f32 2x32x8 weights, cold-weights: mlp.c_fc",
			"1 × f32 1x50x8 weights, cold-weights: output (tied)")
	}
}

func TestSafetensorsExperts(t *testing.T) {
	const mlp = "model.layers.0.mlp.experts."
	var apart []string
	for i := range 4 {
		apart = append(apart, fmt.Sprint(mlp, i, ".down_proj.weight BF16 64,32"), fmt.Sprint(mlp, i, ".up_proj.weight BF16 32,64"))
	}
	load := func(config string, experts ...string) (Workload, error) {
		files := map[string]string{"m": safetensorsFile(append(experts, "model.embed_tokens.weight F16 9,64", "lm_head.weight F16 9,64")...)}
		if config != "" {
			files["config.json"] = config
		}
		return loadFrom(t, files, "m")
	}
	const head = "1 × f16 1x9x64 weights, cold-weights: lm_head"
	for _, experts := range [][]string{
		apart,
		{mlp + "down_proj BF16 4,64,32", mlp + "up_proj BF16 4,32,64"},
		{mlp + "down_proj BF16 4,32,64", mlp + "up_proj BF16 4,64,32"},
	} {
		w, err := load(`{"num_experts_per_tok": 4}`, experts...)
		wantItems(t, w, err, head,
			"4 × bf16 2x64x32 weights, cold-weights: mlp.experts.down_proj", "4 × bf16 2x32x64 weights, cold-weights: mlp.experts.up_proj")
	}
	w, err := load(`{"text_config": {"num_experts_per_tok": 1}}`, mlp+"down_proj_blocks U8 4,64,3,16", mlp+"down_proj_scales U8 4,64,3")
	wantItems(t, w, err, head, "2 × mxfp4 1x64x96 weights, cold-weights: mlp.experts.down_proj_blocks")
	for config, want := range map[string]string{"": "no such file", "{}": "it has no num_experts_per_tok", `{"moe_topk": 2,`: "unexpected end"} {
		_, err = load(config, apart...)
		wantError(t, err, "config.json, which alone says how many experts a row uses: "+want)
	}
}

// stackedModel has two layers of 6 experts, 64 wide and 16 inside, under names that say nothing of experts.
func stackedModel(config, up, down string) map[string]string {
	tensors := []string{"model.embed_tokens.weight BF16 9,64"}
	for layer := range 2 {
		at := fmt.Sprintf("model.layers.%d.", layer)
		tensors = append(tensors, at+"block_sparse_moe.input_linear.weight BF16 6,"+up, at+"block_sparse_moe.output_linear.weight BF16 6,"+down,
			at+"mamba.conv1d.weight BF16 6,1,4")
	}
	files := map[string]string{"m": safetensorsFile(tensors...)}
	if config != "" {
		files["config.json"] = config
	}
	return files
}

func TestStacksOfExpertsAreKnownByTheirSizes(t *testing.T) {
	for config, calls := range map[string]int{
		`{"num_local_experts": 6, "num_experts_per_tok": 2, "top_k": 50}`:                                            8,
		`{"time_step_limit": [0.0, Infinity], "a": [NaN, -Infinity], "b": "\" NaN", "num_experts": 6, "moe_k": 2}`:   8,
		`{"num_experts": [6, 6], "moe_topk": [1, 2]}`:                                                                6,
		`{"num_experts": null, "audio": {"num_experts": 3}, "text_config": {"n_routed_experts": 6, "moe_top_k": 2}}`: 8,
	} {
		for _, sizes := range [][2]string{{"32,64", "64,16"}, {"64,32", "16,64"}} {
			w, err := loadFrom(t, stackedModel(config, sizes[0], sizes[1]), "m")
			wantItems(t, w, err, "1 × bf16 1x9x64 weights, cold-weights: output (tied)",
				fmt.Sprint(calls, " × bf16 1x32x64 weights, cold-weights: block_sparse_moe.input_linear"),
				fmt.Sprint(calls, " × bf16 1x64x16 weights, cold-weights: block_sparse_moe.output_linear"))
			wantNotes(t, w, "mamba.conv1d (2): not used")
		}
	}
}

func TestStacksOfExpertsKeepTheirOrientation(t *testing.T) {
	const config, head = `{"num_experts": 6, "moe_top_k": 1}`, "1 × bf16 1x9x64 weights, cold-weights: output (tied)"
	w, err := loadFrom(t, stackedModel(config, "64,64", "64,32"), "m")
	wantItems(t, w, err, head,
		"4 × bf16 1x64x64 weights, cold-weights: block_sparse_moe.input_linear", "4 × bf16 1x64x32 weights, cold-weights: block_sparse_moe.output_linear")

	flat := safetensorsFile("wte.weight BF16 9,64", "blocks.0.experts.mlp.w1 BF16 96,64", "blocks.0.experts.mlp.w2 BF16 96,64")
	w, err = loadFrom(t, map[string]string{"config.json": config, "m": flat}, "m")
	wantItems(t, w, err, "2 × bf16 1x16x64 weights, cold-weights: experts.mlp.w1", "2 × bf16 1x64x16 weights, cold-weights: experts.mlp.w2", head)
}

func TestNoConfigGivesAQuietlySmallerWorkload(t *testing.T) {
	for config, want := range map[string]string{`{"num_experts": 6}`: "no num_experts_per_tok", `{"num_experts": 6`: "unexpected end", "[]": "cannot unmarshal"} {
		_, err := loadFrom(t, stackedModel(config, "32,64", "64,16"), "m")
		wantError(t, err, want)
	}
	for _, config := range []string{"", `{"how_many": 6}`} {
		w, err := loadFrom(t, stackedModel(config, "32,64", "64,16"), "m")
		wantItems(t, w, err, "1 × bf16 1x9x64 weights, cold-weights: output (tied)")
		wantNotes(t, w, "about 98% of the model's bytes give no product", "input_linear (2)")
	}
}

const indexName, firstShard, secondShard = "model.safetensors.index.json", "model-00001-of-00002.safetensors", "model-00002-of-00002.safetensors"

func shards() map[string]string {
	return map[string]string{
		indexName: fmt.Sprintf("{\n  \"metadata\": {},\n  \"weight_map\": {%q: %q, %q: %[2]q, %[4]q: %q}}",
			"embed_tokens.weight", firstShard, "up.weight", "lm_head.weight", secondShard),
		firstShard:  safetensorsFile("embed_tokens.weight F16 100,8", "up.weight F16 4,8"),
		secondShard: safetensorsFile("lm_head.weight BF16 100,8"),
	}
}

func TestSafetensorsShards(t *testing.T) {
	const up = "1 × f16 2x4x8 weights, cold-weights: up"
	for name := range shards() {
		w, err := loadFrom(t, shards(), name)
		wantItems(t, w, err, "1 × bf16 1x100x8 weights, cold-weights: lm_head", up)
	}
	w, err := loadFrom(t, map[string]string{firstShard: shards()[firstShard]}, firstShard)
	wantItems(t, w, err, up)
	wantNotes(t, w, "about 96%", "embed_tokens: not used", "only this shard's tensors are counted, because its folder lacks "+indexName)

	for want, spoil := range map[string]func(files map[string]string){
		"2 files, and its folder lacks " + secondShard:    func(f map[string]string) { delete(f, secondShard) },
		secondShard + ": safetensors header: the file is": func(f map[string]string) { f[secondShard] = "" },
		`puts "lm_head.weight" in ` + secondShard:         func(f map[string]string) { f[secondShard] = f[firstShard] },
		indexName + ": JSON, but no index":                func(f map[string]string) { f[indexName] = f[indexName][:40] },
		"../outside: invalid argument":                    func(f map[string]string) { f[indexName] = `{"weight_map": {"w": "../outside"}}` },
	} {
		files := shards()
		spoil(files)
		_, err := loadFrom(t, files, firstShard)
		wantError(t, err, want)
	}
}

func TestShardsOfAVariant(t *testing.T) {
	for _, shard := range []string{"model.fp16-0000%d-of-00002.safetensors", "model-0000%d-of-00002.fp16.safetensors"} {
		first, second := fmt.Sprintf(shard, 1), fmt.Sprintf(shard, 2)
		files := shards()
		files["model.safetensors.index.fp16.json"] = fmt.Sprintf(`{"weight_map": {"up.weight": %q, "down.weight": %q}}`, first, second)
		files[first], files[second] = safetensorsFile("up.weight F16 4,8"), safetensorsFile("down.weight F16 8,4")
		w, err := loadFrom(t, files, first)
		wantItems(t, w, err, "1 × f16 2x8x4 weights, cold-weights: down", "1 × f16 2x4x8 weights, cold-weights: up")
	}
}

func TestSafetensorsErrors(t *testing.T) {
	for want, file := range map[string]string{
		"cut short":              safetensorsFile("w F32 2,2")[:40],
		"the limit is 100000000": littleEndian(uint64(1<<31)) + "{",
		"invalid character":      littleEndian("{w}"),
		`"w" needs a dtype`:      safetensorsFile("w F32 2,-2"),
		`"v" needs a dtype`:      littleEndian(`{"v":{}}`),
		"GiB":                    safetensorsFile("w F32 99999999999,99999999999"),
		"plain product":          safetensorsFile("w F32 0,2"),
		"no kernels for I32":     safetensorsFile("q_proj.qweight I32 4,32"),
	} {
		_, err := readString(file)
		wantError(t, err, want)
	}
}
