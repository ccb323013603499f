package workload

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode"
)

// bare returns a word in lower case and without spaces or punctuation, so that TransposeA,
// transpose_a and **Transpose A** are one.
func bare(word string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) || strings.ContainsRune(" _-.,*×`'()[]{}", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, word)
}

// spellings returns a map from each word in a list to the list's key.
func spellings[V comparable](lists map[V]string) map[string]V {
	values := map[string]V{}
	for value, list := range lists {
		for word := range strings.FieldsSeq(list) {
			values[word] = value
		}
	}
	return values
}

var (
	typeSpellings = spellings(map[string]string{
		"f32":  "f32 float32 fp32 float single single_precision s sp sgemm 32 32f f32_r float32_t real32",
		"f64":  "f64 float64 fp64 double double_precision d dp dgemm 64 64f f64_r float64_t real64",
		"f16":  "f16 float16 fp16 half half_precision h hgemm 16 16f f16_r float16_t",
		"bf16": "bf16 bfloat16 16bf bf16_r bfloat16_t",
	})
	truths = spellings(map[bool]string{
		false: "n no 0 0.0 false f",
		true:  "y yes 1 1.0 true t",
	})
	transposeWords = spellings(map[bool]string{ // 111 to 113 are CBLAS's numbers; for real values C is T
		false: "none notrans notranspose nontrans nontransposed nottransposed cblasnotrans cublasopn 111",
		true:  "c trans transpose transposed conjtrans cblastrans cblasconjtrans cublasopt cublasopc 112 113",
	})
	columnMajor = spellings(map[bool]string{ // C alone is left out: NumPy means rows by it, and MKL columns
		false: "r row rowmajor cblasrowmajor 101",
		true:  "f col column colmajor columnmajor cblascolmajor 102",
	})
)

// typeName returns this project's name for a type that a framework or a BLAS printed.
func typeName(text string) string {
	name := strings.ToLower(strings.TrimSpace(text))
	for _, prefix := range []string{"torch.", "numpy.", "np.", "jnp.", "tf.", "cuda_r_", "hip_r_", "ggml_type_", "cblas_"} {
		name = strings.TrimPrefix(name, prefix)
	}
	return cmp.Or(typeSpellings[strings.ReplaceAll(name, " ", "_")], name)
}

// parseTruth reads a cell that says yes or no. An empty one says no.
func parseTruth(c column, text string) (bool, error) {
	truth, ok := truths[strings.ToLower(text)]
	if !ok && text != "" {
		return false, fmt.Errorf("%v is %.40q, want 0 or 1, or false or true", c, text)
	}
	return truth, nil
}

func parseTranspose(c column, text string) (bool, error) {
	transposed, ok := truths[strings.ToLower(text)]
	if !ok {
		transposed, ok = transposeWords[bare(text)]
	}
	if !ok {
		return false, fmt.Errorf("%v is %.40q, want N or T, 0 or 1, or false or true", c, text)
	}
	return transposed, nil
}

var (
	decimal    = regexp.MustCompile(`^\+?[1-9]\d*([.,]\d+)?([eE]\+?\d+)?$`)
	groupMarks = strings.NewReplacer(" ", "", "_", "", "'", "", "’", "", "\u00a0", "", "\u202f", "")
	grouped    = regexp.MustCompile(`^\d{1,3}([ _'’\x{a0}\x{202f}]\d{3})+$`)
	ambiguous  = regexp.MustCompile(`^[1-9]\d{0,2}[.,]\d{3}$`) // thousands in one country, decimals in another
)

// parseWhole reads a positive whole number, also as a spreadsheet shows it: 1 024, 1024.0 or 1.024E+03.
func parseWhole(what, text string, limit int64) (int64, error) {
	text = strings.TrimSpace(text)
	if n, err := strconv.ParseInt(text, 10, 64); err == nil && text[0] > '0' && n <= limit {
		return n, nil // spares a long list the patterns below
	}
	if ambiguous.MatchString(text) {
		return 0, fmt.Errorf("%s is %q, which has two readings; write digits only", what, text)
	}
	if grouped.MatchString(text) {
		text = groupMarks.Replace(text)
	}
	n, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64)
	if err != nil || !decimal.MatchString(text) || n != math.Trunc(n) || n < 1 || n > float64(limit) {
		return 0, fmt.Errorf("%s is %.40q, want a whole number from 1 to %d", what, text, limit)
	}
	return int64(n), nil
}
