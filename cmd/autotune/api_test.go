package main_test

// This file uses every Go name that the user docs promise, with its type. If it does not compile,
// neither do programs that were written against a release.

import (
	"context"
	"io"
	"io/fs"
	"log/slog"
	"time"

	"gonum.org/v1/gonum/blas"

	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/kernels/gguf"
	"github.com/autotune/autotune/kernels/gonumblas"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/search/paired"
	"github.com/autotune/autotune/tuner"
	"github.com/autotune/autotune/tuner/live"
	"github.com/autotune/autotune/tuner/measure"
	"github.com/autotune/autotune/tuner/workload"
)

type (
	engine  = *kernels.Engine
	weights = *kernels.Weights
	bundle  = *profiles.Bundle
	matrix  = kernels.Matrix[float32]
)

// a returns a value of a type, since a constant would fit fields of several.
func a[T any]() (zero T) { return zero }

// is compiles only for a value of the type.
func is[T any](T) {}

// Engines.
var (
	_ = kernels.Config{Threads: a[int](), Plan: a[*profiles.Plan](), PinWorkers: true, NoSpin: true}

	_ func(kernels.Config) engine                        = kernels.NewEngine
	_ func() engine                                      = kernels.Default
	_ func(engine)                                       = engine.Close
	_ func(engine, profiles.Problem) kernels.Explanation = engine.Explain
	_ func(engine, string, profiles.Match) error         = engine.Load
	_ func(engine)                                       = engine.LoadDefault
	_ func(engine) kernels.Status                        = engine.Status
	_ func(engine, bundle, profiles.Match) error         = engine.Use

	_ slog.LogValuer = kernels.Status{Origin: a[kernels.Origin](), Live: []string{}}
	_                = kernels.Explanation{Entry: a[*profiles.Entry](), Prediction: a[*kernels.Prediction]()}
)

// Matrices.
func _[T float32 | float64 | kernels.BFloat16]() {
	type matrix = kernels.Matrix[T]
	is[func(rows, cols int, data []T) matrix](kernels.Dense[T])
	is[func(rows, cols, stride int, data []T) matrix](kernels.Strided[T])
	is[func(matrix) (rows, cols int)](matrix.Dims)
	is[func(matrix) matrix](matrix.T)
}

// Dense products.
func products[T kernels.Float]() {
	type matrix = kernels.Matrix[T]
	type prepared = *kernels.Prepared[T]
	is[func(c, a, b matrix)](kernels.MatMul[T])
	is[func(e engine, alpha T, a, b matrix, beta T, c matrix)](kernels.Gemm[T])
	is[func(e engine, alpha T, a, b matrix, beta T, c matrix) prepared](kernels.Prepare[T])
	is[func(p prepared, c, a, b []T)](prepared.Run)
	is[func(p prepared, count int, steps kernels.Steps, c, a, b []T)](prepared.RunBatch)
}

var (
	_, _ = products[float32], products[float64]
	_    = kernels.Steps(struct{ C, A, B int }{})
)

// Stored weights.
var (
	_ = []kernels.Format{
		kernels.F32, kernels.F16, kernels.BF16, kernels.SFP,
		kernels.Q8_0, kernels.Q4_0, kernels.Q4_1, kernels.Q5_0, kernels.Q5_1,
		kernels.Q2_K, kernels.Q3_K, kernels.Q4_K, kernels.Q5_K, kernels.Q6_K,
		kernels.IQ4_NL, kernels.IQ4_XS, kernels.MXFP4,
	}
	_ profiles.Type = a[kernels.Format]()

	_ func(kernels.Format, []float32) ([]byte, error)         = kernels.Encode
	_ func([]float32) ([]byte, float32, error)                = kernels.EncodeScaledSFP
	_ func(kernels.Format, []byte) ([]float32, error)         = kernels.Decode
	_ func(float32) kernels.BFloat16                          = kernels.ToBFloat16
	_ func(kernels.Format, int, int, []byte) (weights, error) = kernels.NewWeights
	_ func(weights) int                                       = weights.Bytes
	_ func(weights) (int, int)                                = weights.Dims
	_ func(weights) kernels.Format                            = weights.Format
	_ func(weights, matrix, matrix)                           = weights.MatMul
	_ func(weights, []float32, int)                           = weights.Row
)

// Layers.
func _[T float32 | kernels.BFloat16]() {
	is[func(engine, matrix, kernels.Matrix[T], weights, kernels.Fused)](kernels.Linear[T])
	is[func(engine, kernels.Matrix[T], ...kernels.Layer)](kernels.LinearAll[T])
}

var (
	_ = []kernels.Activation{kernels.GELU, kernels.SiLU}
	_ = kernels.Fused{Scale: a[float32](), Bias: []float32{}, Activation: a[kernels.Activation](), Gate: matrix{}, Residual: matrix{}}
	_ = kernels.Layer{C: matrix{}, W: a[weights](), Fused: kernels.Fused{}}

	_ func(e engine, dst, src []float32)  = kernels.ReLU
	_ func(e engine, dx, x, dy []float32) = kernels.ReLUGradient
)

// Attention.
func _[H kernels.Float16 | kernels.BFloat16]() {
	type prepared = *kernels.PreparedHalf[H]
	is[func(e engine, alpha float32, a matrix, b kernels.Matrix[H], beta float32, c matrix) prepared](kernels.PrepareHalf[H])
	is[func(p prepared, count int, steps kernels.Steps, c, a []float32, b []H)](prepared.RunBatch)
	is[func(dst []H, src []float32)](kernels.Narrow[H])
	is[func(dst []float32, src []H)](kernels.Widen[H])
	is[func(dst, src matrix, scale float32, visible int)](kernels.Softmax)
	is[func(e engine, n int, body func(int))](kernels.Parallel)
}

// Model files.
var (
	_ map[string]any = a[gguf.File]().Metadata
	_ []gguf.Tensor  = a[gguf.File]().Tensors

	_ func(string) (*gguf.File, error)              = gguf.Open
	_ func(*gguf.File) error                        = (*gguf.File).Close
	_ func(*gguf.File, string) (gguf.Tensor, error) = (*gguf.File).Tensor
	_ func(gguf.Tensor, int) (gguf.Tensor, error)   = gguf.Tensor.Expert
	_ func(gguf.Tensor) (weights, error)            = gguf.Tensor.Weights
	_ func(gguf.Tensor) ([]float32, error)          = gguf.Tensor.Floats
)

// The interfaces of gonum fix the type of every BLAS routine.
var _ interface {
	blas.Float32
	blas.Float64
	blas.Complex64
	blas.Complex128
} = gonumblas.Implementation{Engine: a[engine]()}

// Profiles and records.
var (
	_ profiles.CacheState = profiles.Cold
	_                     = []profiles.Match{profiles.Exact, profiles.Similar}
	_                     = profiles.Record{Dropped: a[uint64](), DroppedShare: a[float64]()}

	_ func(fs.FS, string) (bundle, error)           = profiles.LoadFS
	_ func(...bundle) (bundle, []profiles.Conflict) = profiles.Merge
	_ func(profiles.Model) error                    = profiles.Model.Check
	_ func(io.Reader) (profiles.Record, error)      = profiles.ReadRecord
)

// Workloads.
var (
	_ func(workload.DrawOptions) (workload.Workload, error)     = workload.Draw
	_ func(shape, typ, trans string) (workload.Workload, error) = workload.FromShape
	_ func(string, workload.Options) (workload.Workload, error) = workload.Load
)

// Tuning.
var (
	_ = tuner.Options{Budget: time.Second, Path: a[string]()}
	_ = tuner.Result{Bundle: a[bundle](), Unsaved: true}
	_ = live.Options{Path: a[string]()}

	_ func(context.Context, workload.Workload, tuner.Options) (*tuner.Result, error) = tuner.Tune
	_ func(context.Context, engine, live.Options) (*live.Tuner, error)               = live.Start
	_ func(*live.Tuner) bundle                                                       = (*live.Tuner).Profile
	_ func(*live.Tuner) error                                                        = (*live.Tuner).Wait
)

// Measuring.
var (
	_ [measure.LeastVisits]int
	_                = measure.Options{Rounds: a[int]()}
	_ measure.Visits = [][]measure.Times{}

	_ func(profiles.Problem, measure.Setup, int) (*measure.Visit, error) = measure.NewVisit
	_ func(measure.Visits, int, int, float64) paired.Gain                = measure.Visits.Gain

	_ func(*measure.Visit, context.Context, measure.Options, profiles.CacheState, ...profiles.Plan) ([]measure.Times, error) = (*measure.Visit).Time
)
