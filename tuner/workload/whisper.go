package workload

import (
	"encoding/binary"
	"fmt"
	"io"

	"github.com/autotune/autotune/profiles"
)

const whisperMagic = "lmgg" // 0x67676d6c, little-endian

// whisperModel is the header of a whisper.cpp model file, after its magic number.
type whisperModel struct {
	Vocabulary  int32
	Audio, Text whisperStack
	MelBands    int32
	FileType    int32
}

// whisperStack describes the encoder or the decoder.
type whisperStack struct{ Context, State, Heads, Layers int32 }

const whisperF32, whisperF16 = 0, 1

// whisperFormats maps a file type to the format of its weights.
var whisperFormats = map[int32]profiles.Type{
	whisperF32: profiles.F32, whisperF16: profiles.F16, 2: profiles.Q4_0, 3: profiles.Q4_1, 7: profiles.Q8_0,
	8: profiles.Q5_0, 9: profiles.Q5_1, 10: profiles.Q2_K, 11: profiles.Q3_K, 12: profiles.Q4_K, 13: profiles.Q5_K,
	14: profiles.Q6_K, 19: profiles.IQ4_NL, 22: profiles.IQ4_XS, 24: profiles.BF16, 25: profiles.MXFP4,
}

// encoderSuite returns the suite of one encoder pass of an F16 model, over 30 s of audio.
func encoderSuite(state, heads, layers int32) func(Options) Workload {
	return func(Options) Workload {
		model := whisperModel{Audio: whisperStack{1500, state, heads, layers}, MelBands: 80, FileType: whisperF16}
		t := newTally()
		model.addEncoder(t)
		w := t.workload()
		w.Total = "one encoder pass, products only"
		return w
	}
}

func readWhisper(r io.Reader, o Options) (Workload, error) {
	var header struct {
		Magic uint32
		Model whisperModel
	}
	if err := binary.Read(r, binary.LittleEndian, &header); err != nil {
		return Workload{}, fmt.Errorf("whisper.cpp header: %w", err)
	}
	model := header.Model
	if !model.plausible() {
		return Workload{}, fmt.Errorf("a ggml file, but not a Whisper model: its header reads %v", model)
	}
	model.FileType %= 1000 // the thousands are the version of the quantised formats

	t := newTally()
	model.addEncoder(t)
	// The decoder's keys and values of the audio are worked out once.
	state := int(model.Text.State)
	model.addWeights(t, int(model.Audio.Context), state, state, 2*model.Text.Layers, "cross-attention projections")
	for _, pass := range o.passes(1) {
		t.repeats = pass.count
		model.addDecoderStep(t, pass.rows)
	}
	w := t.workload()
	w.Total, w.usesBatches = "one encoder pass and a decoder step at each batch size, products only", true
	return w, nil
}

// plausible tells a Whisper model from the other kinds that share its magic number.
func (m whisperModel) plausible() bool {
	within := func(value, limit int32) bool { return 1 <= value && value <= limit }
	for _, s := range []whisperStack{m.Audio, m.Text} {
		if !within(s.Context, 1<<15) || !within(s.State, 1<<14) || !within(s.Layers, 256) ||
			s.Heads < 1 || s.State%s.Heads != 0 {
			return false
		}
	}
	return m.Audio.State == m.Text.State && within(m.Vocabulary, 1<<20) && within(m.MelBands, 1024) && m.FileType >= 0
}

func (m whisperModel) addEncoder(t *tally) {
	s := m.Audio
	frames, state := int(s.Context), int(s.State)
	// Both convolutions are three frames wide, and the second takes every other frame. Quantised
	// models keep them in F16.
	format := profiles.F16
	if m.FileType == whisperF32 {
		format = profiles.F32
	}
	t.add(weights(format, 2*frames, state, 3*int(m.MelBands), "convolution 1"))
	t.add(weights(format, frames, state, 3*state, "convolution 2"))
	m.addWeights(t, frames, state, state, 4*s.Layers, "attention projections")
	s.addAttention(t, frames, frames, profiles.Warm, "attention")
	m.addMLP(t, frames, s, "MLP")
}

// addDecoderStep leaves out self-attention, whose sizes change with every token.
func (m whisperModel) addDecoderStep(t *tally, batch int) {
	s, state := m.Text, int(m.Text.State)
	m.addWeights(t, batch, state, state, 6*s.Layers, "decoder projections")
	s.addAttention(t, batch, int(m.Audio.Context), profiles.ColdWeights, "cross-attention")
	m.addMLP(t, batch, s, "decoder MLP")
	m.addWeights(t, batch, int(m.Vocabulary), state, 1, "logits")
}

func (m whisperModel) addMLP(t *tally, rows int, s whisperStack, label string) {
	state := int(s.State)
	m.addWeights(t, rows, 4*state, state, s.Layers, label+" up")
	m.addWeights(t, rows, state, 4*state, s.Layers, label+" down")
}

// addAttention adds each head's products. Both operands are activations, so they are float32.
func (s whisperStack) addAttention(t *tally, queries, keys int, cache profiles.CacheState, label string) {
	head := int(s.State / s.Heads)
	for _, item := range []Item{
		dense(profiles.F32, queries, keys, head, "NT", label+" scores"),
		dense(profiles.F32, queries, head, keys, "NN", label+" values"),
	} {
		item.Cache = cache
		t.add(item.times(int64(s.Heads * s.Layers)))
	}
}

func (m whisperModel) addWeights(t *tally, rows, n, k int, count int32, label string) {
	format, ok := whisperFormats[m.FileType]
	if item := weights(format, rows, n, k, label).times(int64(count)); ok {
		t.add(item)
	} else {
		typ := fmt.Sprint("whisper.cpp's file type ", m.FileType)
		t.lack(item, typ)
		t.passOver(label, lackReason(typ))
	}
}
