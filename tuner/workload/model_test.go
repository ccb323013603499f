package workload

import (
	"bytes"
	"io"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/autotune/autotune/tuner/internal/gguf"
	"github.com/autotune/autotune/tuner/internal/gguf/gguftest"
)

// tinyGGUF is the header, without the data, of a two-layer model as the gguf 0.17.1 Python package
// writes it. Its rows use 2 of 8 experts.
const tinyGGUF = "testdata/tiny.gguf"

var littleEndian, ggufFile, ggufTensorInfo = gguftest.LittleEndian, gguftest.File, gguftest.Tensor

func whisperHeader(fileType int32) string {
	return whisperMagic + littleEndian([]int32{51864, 1500, 512, 8, 6, 448, 512, 8, 2, 128, fileType})
}

func TestGGUF(t *testing.T) {
	w, err := Load(tinyGGUF, Options{Batches: []int{30, 1}})
	wantItems(t, w, err,
		"1 × q8_0 1x1000x64 weights, cold-weights: output (tied)",
		"4 × q4_0 1x64x64 weights, cold-weights: attn_q, attn_output",
		"2 × f16 1x16x64 weights, cold-weights: attn_k",
		"2 × bf16 1x16x64 weights, cold-weights: attn_v",
		"2 × f32 1x8x64 weights, cold-weights: ffn_gate_inp",
		"4 × q4_1 1x256x64 weights, cold-weights: ffn_up_exps",
		"2 × q6_k 1x64x256 weights, cold-weights: ffn_down",
		"1 × q8_0 30x1000x64 weights, cold-weights: output (tied)",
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
		"split":      ggufFile(2, 1, "split.count", uint32(2), uint16(3), embeddings, matrix),
	} {
		t.Run(name, func(t *testing.T) {
			w, err := read(strings.NewReader(file), Options{Batches: []int{2}})
			wantItems(t, w, err, "1 × f16 2x4x8 weights, cold-weights: up")
		})
	}
}

func TestGGUFReadsTheWholeHeaderAndNoMore(t *testing.T) {
	header, err := os.ReadFile(tinyGGUF)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := read(io.MultiReader(bytes.NewReader(header), iotest.ErrReader(os.ErrInvalid)), Options{}); err != nil {
		t.Error(err)
	}
	for n := len(gguf.Magic); n < len(header); n++ {
		_, err := readString(string(header[:n]))
		wantError(t, err, "cut short")
	}
}

func TestModelErrors(t *testing.T) {
	for want, file := range map[string]string{
		"no problems":            ggufFile(0, 0),
		"no kernels for IQ2_XXS": ggufFile(1, 0, ggufTensorInfo("w", 16, 256, 2)),
		"for type 999":           ggufFile(1, 0, ggufTensorInfo("w", 999, 256, 2)),
		"multiple of 32":         ggufFile(1, 0, ggufTensorInfo("w", 2, 33, 2)),
		"GiB":                    ggufFile(1, 0, ggufTensorInfo("w", 0, 1<<20, 1<<20)),
		"how many experts":       ggufFile(1, 0, ggufTensorInfo("up_exps", 0, 2, 2, 2)),
		"plain product":          ggufFile(1, 0, ggufTensorInfo("w", 0, 2, 2, 0)),
		"header: unexpected":     whisperHeader(1)[:40],
		"but not a Whisper mod":  whisperMagic + littleEndian([]int32{50257, 1024, 768, 12, 12, 1, 50257, 1, 289, 0, 0}),
	} {
		_, err := readString(file)
		wantError(t, err, want)
	}
}

func TestWhisperModel(t *testing.T) {
	w, err := read(strings.NewReader(whisperHeader(2007)), Options{Batches: []int{5}})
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

	if w, err = readString(whisperHeader(2008)); err != nil {
		t.Fatal(err)
	}
	wantNotes(t, w, "logits: no kernels for whisper.cpp's file type 8")
}
