package workload

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/autotune/autotune/kernels/gguf"
	"github.com/autotune/autotune/kernels/gguf/gguftest"
	"github.com/autotune/autotune/profiles"
)

// tinyGGUF is the header, without the data, of a two-layer model as the gguf 0.17.1 Python package
// writes it. Its rows use 2 of 8 experts.
const tinyGGUF = "testdata/tiny.gguf"

var littleEndian, ggufFile, ggufTensorInfo = gguftest.LittleEndian, gguftest.File, gguftest.Tensor

// ggufSize is a key of the architecture "a".
func ggufSize(key string, n uint32) []byte { return []byte(littleEndian("a."+key, uint32(4), n)) }

func whisperHeader(fileType int32) string {
	return whisperMagic + littleEndian([]int32{51864, 1500, 512, 8, 6, 448, 512, 8, 2, 128, fileType})
}

func TestGGUF(t *testing.T) {
	w, err := Load(tinyGGUF, Options{Batches: []int{30, 1}})
	wantItems(t, w, err,
		"2 × q8_0 1x1000x64 weights, cold-weights: output (tied)",
		"4 × q4_0 1x64x64 weights, cold-weights: attn_q, attn_output",
		"2 × f16 1x16x64 weights, cold-weights: attn_k",
		"2 × bf16 1x16x64 weights, cold-weights: attn_v",
		"2 × f32 1x8x64 weights, cold-weights: ffn_gate_inp",
		"4 × q4_1 1x256x64 weights, cold-weights: ffn_up_exps",
		"2 × q6_k 1x64x256 weights, cold-weights: ffn_down",
		"4 × q4_0 30x64x64 weights, cold-weights: attn_q, attn_output",
		"2 × f16 30x16x64 weights, cold-weights: attn_k",
		"2 × bf16 30x16x64 weights, cold-weights: attn_v",
		"2 × f32 30x8x64 weights, cold-weights: ffn_gate_inp",
		"16 × q4_1 8x256x64 weights, cold-weights: ffn_up_exps",
		"2 × q6_k 30x64x256 weights, cold-weights: ffn_down")
	wantNotes(t, w, "position_embd: not used")
}

func TestGGUFEmbeddingsAreOnlyLookedUp(t *testing.T) {
	embeddings, matrix := ggufTensorInfo("token_embd.weight", 1, 8, 100), ggufTensorInfo("up", 1, 8, 4)
	architecture := []byte(littleEndian("general.architecture", uint32(8), "bert"))
	for name, file := range map[string]string{
		"own output": ggufFile(3, 0, embeddings, matrix, ggufTensorInfo("output.weight", 16, 256, 100)),
		"encoder":    ggufFile(2, 2, architecture, "bert.attention.causal", uint32(7), false, embeddings, matrix),
	} {
		t.Run(name, func(t *testing.T) {
			w, err := readBatches(file, 2)
			wantItems(t, w, err, "1 × f16 2x4x8 weights, cold-weights: up")
		})
	}
}

func TestGGUFAttentionIsDealtOutOverItsLayers(t *testing.T) {
	w, err := readBatches(ggufFile(1, 6, "general.architecture", uint32(8), "a",
		ggufSize("block_count", 4), ggufSize("context_length", 256), ggufSize("embedding_length", 64), ggufSize("attention.head_count", 4),
		"a.attention.head_count_kv", uint32(9), uint32(4), uint64(4), []uint32{1, 0, 1, 1}, ggufTensorInfo("output.weight", 1, 64, 9)), 1)
	wantItems(t, w, err, "1 × f16 1x9x64 weights, cold-weights: output",
		"2 × f16 4x128x16 NT, cold-weights: attention scores", "2 × f16 4x16x128 NN, cold-weights: attention values",
		"1 × f16 4x256x16 NT, cold-weights: attention scores", "1 × f16 4x16x256 NN, cold-weights: attention values")
}

func TestGGUFAttentionDiffersByLayer(t *testing.T) {
	common := littleEndian("general.architecture", uint32(8), "a", ggufSize("block_count", 6), ggufSize("context_length", 128),
		ggufSize("attention.head_count", 4), ggufSize("attention.key_length", 32))
	output := ggufTensorInfo("output.weight", 1, 64, 9)
	w, err := readBatches(ggufFile(1, 9, []byte(common), ggufSize("attention.key_length_swa", 16), ggufSize("attention.value_length_swa", 8),
		"a.attention.head_count_kv", uint32(9), uint32(4), uint64(6), []uint32{2, 2, 1, 2, 2, 1},
		"a.attention.sliding_window_pattern", uint32(9), uint32(7), uint64(6), []bool{true, true, false, true, true, false}, output), 1)
	wantItems(t, w, err, "1 × f16 1x9x64 weights, cold-weights: output",
		"4 × f16 2x128x16 NT, batch of 2, cold-weights: attention scores", "4 × f16 2x8x128 NN, batch of 2, cold-weights: attention values",
		"2 × f16 4x128x32 NT, cold-weights: attention scores", "2 × f16 4x32x128 NN, cold-weights: attention values")

	w, err = readBatches(ggufFile(1, 7, []byte(common), ggufSize("attention.head_count_kv", 1), ggufSize("full_attention_interval", 3), output), 5)
	wantItems(t, w, err, "1 × f16 1x9x64 weights, cold-weights: output",
		"2 × f16 20x128x32 NT, cold-weights: attention scores", "2 × f16 20x32x128 NN, cold-weights: attention values")
}

func TestShareOfOperationsCountsEveryHead(t *testing.T) {
	const nvfp4 = 40
	w, err := readBatches(ggufFile(1, 5, "general.architecture", uint32(8), "a",
		ggufSize("block_count", 1), ggufSize("context_length", 128), ggufSize("embedding_length", 64), ggufSize("attention.head_count", 4),
		ggufTensorInfo("output.weight", nvfp4, 64, 256)), 1)
	if err != nil {
		t.Fatal(err)
	}
	wantNotes(t, w, "of the model's bytes", "output: no kernels for NVFP4, which has 50% of the operations")
}

// Which operation takes each of these is as llama.cpp's table of tensors has it.
func TestGGUFTensorNames(t *testing.T) {
	twoExperts := []byte(littleEndian("general.architecture", uint32(8), "a", "a.expert_used_count", uint32(4), uint32(2)))
	output := ggufTensorInfo("output.weight", 0, 1)
	for _, test := range []struct {
		names string
		sizes []uint64
		want  string // at a batch of 3
	}{
		{`blk.0.shortconv.in_proj blk.0.shortconv.out_proj blk.0.attn_compressor_kv blk.0.ssm_dt blk.0.ssm_alpha blk.0.ssm_f_a
			blk.0.time_mix_decay_w1 blk.0.time_mix_a1 blk.0.ffn_up_shexp blk.0.ffn_gate_inp blk.0.attn_q_b blk.0.hc_attn_fn
			blk.0.nextn.shared_head_head per_layer_model_proj convnext.0.pw1 dec.blk.0.cross_attn_k dense_2`,
			[]uint64{8, 4}, "1 × f16 3x4x8"},
		{"blk.0.attn_k_b blk.0.attn_v_b altup_proj altup_unembd_proj blk.0.time_mix_w2", []uint64{8, 4, 5}, "5 × f16 3x4x8"},
		{"blk.0.ffn_up_chexps blk.0.ffn_down_chexps blk.0.ffn_gate_up_exps", []uint64{8, 4, 16}, "6 × f16 1x4x8"},
		{"blk.0.ffn_gate_inp_shexp", []uint64{8}, "1 × f16 3x1x8"},
		{"posnet.2.attn_q", []uint64{1, 8, 4}, "1 × f16 3x4x8"},
		{`token_embd position_embd token_types per_layer_token_embd blk.0.nextn.embed_tokens enc.blk.0.attn_rel_b
			blk.0.attn_compressor_ape blk.0.indexer_compressor_ape blk.0.ffn_gate_tid2eid masked_embd_centroids
			blk.0.shortconv.conv blk.0.ssm_conv1d blk.0.ssm_conv1d_q blk.0.ssm_a blk.0.ssm_d blk.0.ssm_norm blk.0.attn_q_norm
			blk.0.time_mix_first blk.0.time_mix_decay blk.0.time_mix_r_k blk.0.time_mix_lerp_fused blk.0.ffn_norm_exps
			blk.0.ffn_up_exps.bias blk.0.hc_attn_base convnext.0.dw posnet.0.conv1`,
			[]uint64{8, 4}, "not used as a plain product"},
	} {
		for name := range strings.FieldsSeq(test.names) {
			if !strings.HasSuffix(name, ".bias") {
				name += ".weight"
			}
			w, err := readBatches(ggufFile(2, 2, twoExperts, output, ggufTensorInfo(name, 1, test.sizes...)), 3)
			got := fmt.Sprint(err)
			if err == nil {
				got = fmt.Sprintf("%d × %v", w.Items[0].Count, w.Items[0].Problem)
			}
			if !strings.Contains(got, test.want) {
				t.Errorf("%s: got %s, want %s", name, got, test.want)
			}
		}
	}

	var experts []any
	for i := range 8 {
		experts = append(experts, ggufTensorInfo(fmt.Sprintf("blk.%d.ffn_up.%d.weight", i/4, i%4), 1, 8, 4))
	}
	w, err := readBatches(ggufFile(8, 2, twoExperts)+littleEndian(experts...), 1, 6)
	wantItems(t, w, err, "4 × f16 1x4x8 weights, cold-weights: ffn_up_exps", "8 × f16 3x4x8 weights, cold-weights: ffn_up_exps")
}

func TestGGUFExpertsAreKnownByTheirNumber(t *testing.T) {
	w, err := readBatches(ggufFile(2, 3, "general.architecture", uint32(8), "a", "a.expert_count", uint32(4), uint32(5),
		"a.expert_used_count", uint32(9), uint32(4), uint64(2), uint32(1), uint32(3),
		ggufTensorInfo("blk.0.moe_in.weight", 1, 8, 4, 5), ggufTensorInfo("blk.1.moe_in.weight", 1, 8, 4, 5)), 1)
	wantItems(t, w, err, "4 × f16 1x4x8 weights, cold-weights: moe_in")
}

func TestGGUFNamesTheShareOfLackedTypes(t *testing.T) {
	w, err := readString(ggufFile(5, 0,
		ggufTensorInfo("token_embd.weight", 21, 256, 1000),
		ggufTensorInfo("blk.0.up", 40, 256, 3), ggufTensorInfo("blk.1.up", 40, 256, 3), ggufTensorInfo("blk.0.down", 42, 256, 4),
		ggufTensorInfo("output.weight", 14, 256, 10)))
	wantItems(t, w, err, "2 × q6_k 1x10x256 weights, cold-weights: output")
	wantNotes(t, w, "about 98% of the model's bytes", "up (2): no kernels for NVFP4, which has 59.1% of the operations",
		"down: no kernels for Q2_0, which has 39.4% of the operations", "token_embd: not used as a plain product")
}

// loadFrom writes files into a new folder, and loads one of them at a batch of 2.
func loadFrom(t *testing.T, files map[string]string, name string) (Workload, error) {
	t.Helper()
	folder := t.TempDir()
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load(filepath.Join(folder, name), Options{Batches: []int{2}})
}

func ggufPart(number, count uint16, tensors, keys uint64, rest ...any) string {
	return ggufFile(tensors, 3+keys, "split.no", uint32(2), number, "split.count", uint32(2), count,
		"split.tensors.count", uint32(5), int32(2)) + littleEndian(rest...)
}

const firstPart, secondPart, thirdPart = "m-00001-of-00003.gguf", "m-00002-of-00003.gguf", "m-00003-of-00003.gguf"

func splitGGUF() map[string]string {
	return map[string]string{
		firstPart:  ggufPart(0, 3, 0, 2, "general.architecture", uint32(8), "a", "a.expert_used_count", uint32(4), uint32(3)),
		secondPart: ggufPart(1, 3, 1, 0, ggufTensorInfo("token_embd.weight", 14, 256, 100)),
		thirdPart:  ggufPart(2, 3, 1, 0, ggufTensorInfo("blk.0.ffn_up_exps.weight", 12, 256, 8, 16)),
	}
}

func TestSplitGGUF(t *testing.T) {
	for name := range splitGGUF() {
		w, err := loadFrom(t, splitGGUF(), name)
		wantItems(t, w, err, "1 × q6_k 1x100x256 weights, cold-weights: output (tied)", "6 × q4_k 1x8x256 weights, cold-weights: ffn_up_exps")
		wantNotes(t, w)
	}
	for want, spoil := range map[string]func(files map[string]string){
		"3 files, and its folder lacks " + firstPart + ", " + thirdPart: func(f map[string]string) { delete(f, firstPart); delete(f, thirdPart) },
		thirdPart + ": GGUF header: the file is cut short":              func(f map[string]string) { f[thirdPart] = f[thirdPart][:50] },
		thirdPart + ": its header says that it is part 2 of 3":          func(f map[string]string) { f[thirdPart] = f[secondPart] },
		"hold 1 tensors, not 2":                                         func(f map[string]string) { f[thirdPart] = ggufPart(2, 3, 0, 0) },
		"its name must end in -00003-of-00003.gguf":                     func(f map[string]string) { f[secondPart] = f[thirdPart] },
		"split.no is 3 and split.count is 3":                            func(f map[string]string) { f[secondPart] = ggufPart(3, 3, 0, 0) },
	} {
		files := splitGGUF()
		spoil(files)
		_, err := loadFrom(t, files, secondPart)
		wantError(t, err, want)
	}
	w, err := readBatches(ggufPart(0, 0, 1, 0, ggufTensorInfo("merged", 1, 8, 4)), 2)
	wantItems(t, w, err, "1 × f16 2x4x8 weights, cold-weights: merged")
}

func TestGGUFReadsTheWholeHeaderAndNoMore(t *testing.T) {
	header, err := os.ReadFile(tinyGGUF)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := read(io.MultiReader(bytes.NewReader(header), iotest.ErrReader(os.ErrInvalid)), place{}, Options{}); err != nil {
		t.Error(err)
	}
	for n := len(gguf.Magic); n < len(header); n++ {
		_, err := readString(string(header[:n]))
		wantError(t, err, "cut short")
	}
}

func TestModelErrors(t *testing.T) {
	for want, file := range map[string]string{
		"bare vocabulary":                        ggufFile(0, 3, "general.architecture", uint32(8), "a", ggufSize("block_count", 4), ggufSize("attention.head_count", 4)),
		"type imatrix, not a model":              ggufFile(1, 1, "general.type", uint32(8), "imatrix", ggufTensorInfo("w.weight.in_sum2", 0, 8, 4)),
		"no kernels for IQ2_XXS, which has 100%": ggufFile(1, 0, ggufTensorInfo("w", 16, 256, 2)),
		"for type 999":                           ggufFile(1, 0, ggufTensorInfo("w", 999, 256, 2)),
		"multiple of 32":                         ggufFile(1, 0, ggufTensorInfo("w", 2, 33, 2)),
		"GiB":                                    ggufFile(1, 0, ggufTensorInfo("w", 0, 1<<20, 1<<20)),
		"how many experts":                       ggufFile(1, 0, ggufTensorInfo("up_exps", 0, 2, 2, 2)),
		"plain product":                          ggufFile(1, 0, ggufTensorInfo("w", 0, 2, 2, 0)),
		"header: unexpected":                     whisperHeader(1)[:40],
		"but not a Whisper mod":                  whisperMagic + littleEndian([]int32{50257, 1024, 768, 12, 12, 1, 50257, 1, 289, 0, 0}),
	} {
		_, err := readString(file)
		wantError(t, err, want)
	}
}

func TestWhisperModel(t *testing.T) {
	w, err := readBatches(whisperHeader(2007), 5)
	wantItems(t, w, err,
		"1 × f16 3000x512x384 weights, cold-weights: convolution 1",
		"1 × f16 1500x512x1536 weights, cold-weights: convolution 2",
		"28 × q8_0 1500x512x512 weights, cold-weights: attention projections, cross-attention projections",
		"48 × f32 1500x1500x64 NT, warm: attention scores",
		"48 × f32 1500x64x1500 NN, warm: attention values",
		"6 × q8_0 1500x2048x512 weights, cold-weights: MLP up",
		"6 × q8_0 1500x512x2048 weights, cold-weights: MLP down",
		"12 × q8_0 5x512x512 weights, cold-weights: decoder projections",
		"16 × f32 5x1500x64 NT, cold-weights: cross-attention scores",
		"16 × f32 5x64x1500 NN, cold-weights: cross-attention values",
		"2 × q8_0 5x2048x512 weights, cold-weights: decoder MLP up",
		"2 × q8_0 5x512x2048 weights, cold-weights: decoder MLP down",
		"1 × q8_0 5x51864x512 weights, cold-weights: logits")
	wantNotes(t, w)

	w, err = readString(whisperHeader(2012))
	if err != nil || w.Items[2].Problem.Type != profiles.Q4_K {
		t.Errorf("got error %v and %v", err, w.Items)
	}
	if w, err = readString(whisperHeader(2015)); err != nil {
		t.Fatal(err)
	}
	wantNotes(t, w, "logits: no kernels for whisper.cpp's file type 15, which has 65.7% of")
}
