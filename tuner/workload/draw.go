package workload

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune/autotune/profiles"
)

// DrawOptions say which random problems [Draw] returns.
type DrawOptions struct {
	Seed  uint64
	Count int
	// MinOps and MaxOps bound each problem's operations, 2·M·N·K. A MaxOps of 0 sets no bound.
	MinOps, MaxOps float64
	// Formats, if any are given, ask for products with weights stored in them in place of dense ones.
	Formats []profiles.Type
}

// Draw returns random problems, the same ones for the same options.
//
// Dense problems are warm. Two in three are f32 and the rest f64, with any transposes, sizes
// log-uniform from 1 to 6,000, and at most 8 million elements in an operand. Products with stored
// weights have cold weights, 1 to 512 rows, widths from 256 to 16,384, and at most 64 MiB of operands.
//
// It is an error if no shape, or hardly any, has operations in the range.
func Draw(o DrawOptions) (Workload, error) {
	switch {
	case o.Count < 1 || o.Count > maxItems:
		return Workload{}, fmt.Errorf("the count is %d, want 1 to %d", o.Count, maxItems)
	case slices.Contains(o.Formats, profiles.F64):
		return Workload{}, errors.New("f64 is not a format of stored weights")
	}
	w := Workload{Name: fmt.Sprintf("%d drawn shapes of seed %d", o.Count, o.Seed)}
	d := drawer{rand.New(rand.NewPCG(o.Seed, 0))}
	most := cmp.Or(o.MaxOps, math.Inf(1))
	const firstTries, triesPerShape = 500_000, 10_000
	for tries := firstTries; len(w.Items) < o.Count; tries-- {
		if tries == 0 {
			return Workload{}, fmt.Errorf("too few shapes have from %g to %g operations; widen the range", o.MinOps, most)
		}
		item, fits := d.item(o.Formats, len(w.Items))
		if ops := item.Problem.Flops(); fits && o.MinOps <= ops && ops <= most {
			w.Items = append(w.Items, item)
			tries = min(tries+triesPerShape, firstTries)
		}
	}
	return w, nil
}

type drawer struct{ *rand.Rand }

// item draws the i-th problem, and reports whether its operands are small enough. Formats take
// turns, since the bound on bytes would otherwise favour the compact ones.
func (d drawer) item(formats []profiles.Type, i int) (item Item, fits bool) {
	if len(formats) > 0 {
		format := formats[i%len(formats)]
		block, _ := format.Block()
		item = weights(format, d.logUniform(1, 512), d.width(), d.width()/block*block, "")
		return item, item.operandBytes() <= 64<<20
	}
	typ := [...]profiles.Type{profiles.F32, profiles.F32, profiles.F64}[d.IntN(3)]
	trans := [...]string{"NN", "NN", "NT", "NT", "TN", "TT"}[d.IntN(6)]
	m, n, k := d.size(), d.size(), d.size()
	item = dense(typ, m, n, k, trans, "")
	item.Cache = profiles.Warm
	return item, max(m*k, n*k, m*n) <= 8_000_000
}

func (d drawer) logUniform(least, most float64) int {
	return int(math.Round(least * math.Pow(most/least, d.Float64())))
}

func (d drawer) size() int { return d.oftenRound(d.logUniform(1, 6000), 2) }

// width draws the width of a layer: a multiple of 64, and often one like 896 or 5120.
func (d drawer) width() int { return d.oftenRound(d.logUniform(256, 16384+63), 3) / 64 * 64 }

// oftenRound returns n, half of the time with only its leading bits kept.
func (d drawer) oftenRound(n, leading int) int {
	drop := d.IntN(2) * max(bits.Len(uint(n))-leading, 0)
	return n >> drop << drop
}

// The suites that are drawn.
const drawnName, drawnWeightsName = "drawn", "drawn-weights"

func isDraw(name string) bool {
	suite, _, _ := strings.Cut(name, ":")
	return suite == drawnName || suite == drawnWeightsName
}

func loadDraw(name string, _ Options) (Workload, error) {
	o, err := parseDraw(name)
	if err != nil {
		return Workload{}, err
	}
	return Draw(o)
}

// parseDraw reads "drawn:SEED:COUNT:LEAST-MOST" or "drawn-weights:SEED:COUNT:LEAST-MOST:FORMAT,FORMAT".
// A field that is empty or missing has its default.
func parseDraw(name string) (o DrawOptions, err error) {
	given := strings.Split(name, ":")
	fields := []string{drawnName, "1", "60", "6e4-2e9"}
	if given[0] == drawnWeightsName {
		fields = []string{drawnWeightsName, "1", "60", "1e5-4e9", "f16,bf16,q8_0,q4_0,q4_k,q6_k"}
	}
	if len(given) > len(fields) {
		return o, fmt.Errorf("too many fields; in full, %s is %s", fields[0], strings.Join(fields, ":"))
	}
	for i, field := range given {
		fields[i] = cmp.Or(strings.TrimSpace(field), fields[i])
	}
	seed := fields[1]
	count := fields[2]
	ops := fields[3]
	formats := fields[4:]
	o.Seed, err = strconv.ParseUint(seed, 10, 64)
	if err != nil {
		return o, fmt.Errorf("the seed is %q, want a whole number", seed)
	}
	n, err := parseWhole("the count", count, maxItems)
	if err != nil {
		return o, err
	}
	o.Count = int(n)
	least, most, _ := strings.Cut(ops, "-")
	var badLeast, badMost error
	o.MinOps, badLeast = strconv.ParseFloat(least, 64)
	o.MaxOps, badMost = strconv.ParseFloat(most, 64)
	if badLeast != nil || badMost != nil || o.MaxOps == 0 {
		return o, fmt.Errorf("the range of operations is %q, want LEAST-MOST, such as 16-6e4", ops)
	}
	for _, list := range formats {
		for name := range strings.SplitSeq(list, ",") {
			var format profiles.Type
			if err := format.UnmarshalText([]byte(name)); err != nil {
				return o, err
			}
			o.Formats = append(o.Formats, format)
		}
	}
	return o, nil
}
