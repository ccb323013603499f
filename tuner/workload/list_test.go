package workload

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/text/encoding/unicode"

	"github.com/autotune/autotune/profiles"
)

const cleanList = `type,m,n,k,trans,count,cache,label
f64,1024,20,30,TN,5000,warm,first layer
q4_0,1,64,32,,,,
`

func readString(file string) (Workload, error) { return readBatches(file) }

// readBatches reads a file that is alone in its folder.
func readBatches(file string, batches ...int) (Workload, error) {
	return read(strings.NewReader(file), place{folder: fstest.MapFS{}}, Options{Batches: batches})
}

func TestListsAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(cleanList, ",", "\t"))
	if err != nil {
		t.Fatal(err)
	}
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(cleanList) }
	for name, file := range map[string]string{
		"clean":           cleanList,
		"Windows":         "\ufeff" + replace("\n", "\r\n"),
		"old Mac":         replace("\n", "\r"),
		"UTF-16":          utf16,
		"semicolons":      replace(",", ";", "1024", "1\u00a0024", "20", "20,0"),
		"bars":            replace(",", " | "),
		"spaces":          replace(",", " , "),
		"short row":       replace(",,,,\n", ""),
		"empty cells":     replace("\n", ",,\n,,,\n\"\",\"\"\n"),
		"numbers":         replace("1024", `"1,024"`, "20", "20.0", "5000", "5E+03"),
		"comments":        replace("\n", "\n  # a \"quote\n\"# exported, with a comma\",,\n"),
		"broken label":    replace("first layer", "\"first\nlayer\""),
		"joined lists":    replace("q4_0,1,64,32,,,,", "K,N,M,Type\n32,64,1,Q4_0"),
		"shape column":    "Name,Shape,dtype,Trans,Calls,Cache State\nfirst layer,1024x20x30,f64,tn,5000,Warm\n,1x64x32,q4_0",
		"other names":     replace("f64", "torch.float64"),
		"BLAS columns":    replace("trans", "transA,transB", "TN", "T,N", ",,,,", ",,,,,"),
		"truth values":    replace("trans", "trans_b,trans_a", "TN", "0,True", ",,,,", ",,false,,,"),
		"Markdown":        "| " + strings.Replace(replace(",", " | ", "\n", " |\n| "), "\n", "\n|---|:-:|--:|\n", 1),
		"NumPy header":    "# saved today\n# " + cleanList,
		"row numbers":     "#," + replace("f64", "1,f64", "q4_0", "2,q4_0"),
		"other benchmark": "M,N,K,TransposeA,TransposeB,data_type,Call Count,cache_state,name\n1024,20,30,T,N,double,5000,warm,first layer\n1,64,32,N,T,GGML_TYPE_Q4_0",
		"precision":       replace("type", "Precision", "f64", "D"),
		"two types":       replace("type", "a_type,b_type", "f64", "f64_r,fp64", "q4_0", "q4_0,"),
		"CBLAS words":     replace("trans", "op A,op B", "TN", "CblasTrans,CblasNoTrans", ",,,,", ",CUBLAS_OP_N,112,,,"),
		"trans as layout": replace("trans", "layout"),
		"column-major":    replace("trans", "trans,layout", "1024,20", "20,1024", "TN", "NT,ColMajor", "1,64,32,,", "64,1,32,TN,col,"),
		"batch of one":    replace("type", "B,type", "f64", "1,f64", "q4_0", ",q4_0"),
		"fenced":          "# Shapes\n```csv\n" + cleanList + "```\n",
		"half a fence":    cleanList + "~~~\n",
		"bold headings":   replace("type,m,n,k", "**Type**,`M`,`N`,`K`"),
		"tuples":          "shapes = [  # (dtype, m, n, k, trans, count, cache)\n    ('f64', 1_024, 20, 30, 'TN', 5000, \"warm\"),  # first layer\n    ('q4_0', 1, 64, 32,),\n]\n",
		"tuples in cells": "| (M, N, K) | type | trans | count | cache | label |\n| (1024, 20, 30) | f64 | T/N | 5000 | warm | first layer |\n| [1,64,32] | q4_0 |",
		"coloured":        replace("type", "\x1b[1;32mtype", "1024", "\x1b[31m1024\x1b[0m"),
		"full width":      replace("1024,", "１０２４，", "warm", "ｗａｒｍ"),
		"aligned by eye":  "type  m    n  k  trans count cache label\nf64   1024 20 30 TN    5000  warm  first layer\n q4_0 1    64 32 \n",
	} {
		t.Run(name, func(t *testing.T) {
			w, err := readString(file)
			wantItems(t, w, err, "5000 × f64 1024x20x30 TN, warm: first layer", "1 × q4_0 1x64x32 weights, cold-weights")
			wantNotes(t, w)
		})
	}
}

func TestListWithoutHeader(t *testing.T) {
	w, err := readString("1x2x3 # first\n\n 4 × 5 × 6\n7,8,9,\n10 11  12\n\"13x14x15\"")
	wantItems(t, w, err, "1 × f32 1x2x3 NN, cold: first", "1 × f32 4x5x6 NN, cold", "1 × f32 7x8x9 NN, cold",
		"1 × f32 10x11x12 NN, cold", "1 × f32 13x14x15 NN, cold")
}

func TestTuples(t *testing.T) {
	for _, file := range []string{
		"(1, 2, 3),\n(4, 5, 6),  # last (of two)\n",
		"SHAPES: list[tuple[int, int, int]] = [\n    (1, 2, 3),\n    # (7, 8, 9),\n    (4, 5, 6)  # last (of two)\n]",
		"[[1, 2, 3],\n [4, 5, 6]] # last (of two)",
		"int shapes[][3] = {\n\t{1, 2, 3},\n\t{4, 5, 6}, // last (of two)\n};",
		"# (n, k, m)\n[(2, 3, 1),\n (5, 6, 4)]  # last (of two)",
		"```python\n(1, 2, 3)\n```\n\n```\n4x5x6 # last (of two)\n```",
	} {
		w, err := readString(file)
		wantItems(t, w, err, "1 × f32 1x2x3 NN, cold", "1 × f32 4x5x6 NN, cold: last (of two)")
		wantNotes(t, w)
	}
	w, err := readString("[" + strings.Repeat("(1, 2, 3), ", maxLineBytes/4) + "]")
	if err != nil || len(w.Items) != maxLineBytes/4 {
		t.Errorf("one long line gave %d items and error %v", len(w.Items), err)
	}
}

func TestLabelThatLooksLikeCode(t *testing.T) {
	for _, file := range []string{"type,m,n,k,label\nf64,1,2,3,x=(4)", "type m n k label\nf64 1 2 3 x=(4)"} {
		w, err := readString(file)
		wantItems(t, w, err, "1 × f64 1x2x3 NN, cold: x=(4)")
	}
}

func TestProseAroundAFence(t *testing.T) {
	w, err := readString("We saw these:\n\n```\n# k,m,n\n1,2,3\n```\nThanks")
	wantItems(t, w, err, "1 × f32 2x3x1 NN, cold")
	wantNotes(t, w, "outside the Markdown fences, such as line 1")
}

func TestStrides(t *testing.T) {
	for cells, want := range map[string]Item{
		"f32,8,8,8,NN,,,":         {},
		"f32,8,8,8,NN,8,9,10":     {StrideA: 8, StrideB: 9, StrideC: 10},
		"f32,8,8,8,NN,,,256":      {StrideC: 256, Problem: profiles.Problem{Aliased: true}},
		"f32,8,8,8,NN,128,,":      {StrideA: 128},
		"f64,8,8,8,NN,128,,":      {StrideA: 128, Problem: profiles.Problem{Aliased: true}},
		"f32,1,8,8,NN,256,,256":   {StrideA: 256, StrideC: 256}, // one row crowds nothing
		"f32,8,8,256,NN,272,,":    {StrideA: 272},
		"f32,8,8,256,NT,272,,":    {StrideA: 272, Problem: profiles.Problem{Aliased: true}},
		"f32,8,9,256,TN,8,9,9":    {StrideA: 8, StrideB: 9, StrideC: 9},
		"f32,8,9,5,NN,8,5,10,col": {StrideA: 5, StrideB: 8, StrideC: 10},
		"q4_0,8,9,32,,32,32,9":    {StrideA: 32, StrideC: 9},
	} {
		w, err := readString("type,m,n,k,trans,LDA,LDB,LDC,layout\n" + cells)
		if err != nil {
			t.Fatal(err)
		}
		got := w.Items[0]
		if got.StrideA != want.StrideA || got.StrideB != want.StrideB || got.StrideC != want.StrideC || got.Problem.Aliased != want.Problem.Aliased {
			t.Errorf("%s gave %#v", cells, got)
		}
		wantNotes(t, w)
	}
	w, err := readString("type,m,n,k,ldb\nf16,1,2,3,4\nf16,2,2,3,4")
	wantItems(t, w, err, "1 × f16 1x2x3 weights, cold-weights", "1 × f16 2x2x3 weights, cold-weights")
	wantNotes(t, w, "timed with dense rows")
}

func TestBatches(t *testing.T) {
	for _, heading := range []string{"B", "batch", "batch_count", "BatchSize"} {
		w, err := readString(heading + `,m,n,k,type,count,shared_a,SharedB,layout
12,1,2,3,f64,5
12,1,2,3,,,yes,0
12,1,2,3,,,yes,0,col
1,1,2,3,,,1,1
12,1,2,3,f16,5
12,1,2,3,f16,5,,True
12,1,2,3,relu`)
		wantItems(t, w, err,
			"5 × f64 1x2x3 NN, batch of 12, cold",
			"1 × f32 1x2x3 NN, batch of 12, shared A, cold",
			"1 × f32 2x1x3 NN, batch of 12, shared B, cold",
			"1 × f32 1x2x3 NN, cold",
			"60 × f16 1x2x3 weights, cold-weights",
			"5 × f16 12x2x3 weights, cold-weights",
			"1 × relu 72, cold")
		wantNotes(t, w, "that many calls", "one product of all its rows")
	}
	w, err := readString("1x2x3,batch=4,shared_b # heads\n")
	wantItems(t, w, err, "1 × f32 1x2x3 NN, batch of 4, shared B, cold: heads")
	// A shared operand takes its memory once.
	w, err = readString("shape\n1x9000x9000,batch=1000,shared_b")
	wantItems(t, w, err, "1 × f32 1x9000x9000 NN, batch of 1000, shared B, cold")
}

func TestCommentAsHeader(t *testing.T) {
	for file, want := range map[string]string{
		"# k,m,n\n1,2,3\n":                   "1 × f32 2x3x1 NN, cold",
		"# k,m,n\n1.0e+00 2.0e+00 3.0e+00":   "1 × f32 2x3x1 NN, cold",
		"#N M K count\n\n1\t2\t3\t4\n":       "4 × f32 2x1x3 NN, cold",
		"# m n k\n1 2 3 # first\n":           "1 × f32 1x2x3 NN, cold: first",
		"# M x N x K\n1 x 2 x 3 # first\n":   "1 × f32 1x2x3 NN, cold: first",
		"#,m,n,k\n9,1,2,3\n":                 "1 × f32 1x2x3 NN, cold",
		"# shape\n1x2x3 # first\n":           "1 × f32 1x2x3 NN, cold: first",
		"# sizes are m n k\n1 2 3\n":         "1 × f32 1x2x3 NN, cold",
		"# k,m,n\nm,n,k\n1,2,3\n":            "1 × f32 1x2x3 NN, cold",
		"1,2,3\n# k,m,n\n":                   "1 × f32 1x2x3 NN, cold",
		"# shape and label\n1x2x3 # first\n": "1 × f32 1x2x3 NN, cold: first",
	} {
		t.Run(file, func(t *testing.T) {
			w, err := readString(file)
			wantItems(t, w, err, want)
		})
	}
}

func TestListNotesWhatItPassesOver(t *testing.T) {
	w, err := readString("2024 shapes\n\nm,n,k,repeats,label\n1,2,3,4,a\x1b[2Jb\nm,n,k,repeats\n")
	wantItems(t, w, err, "1 × f32 1x2x3 NN, cold: a [2Jb")
	wantNotes(t, w, "line 1, above the header", `"repeats"`)
}

func TestListPassesOverTotals(t *testing.T) {
	for _, total := range []string{"Total,24,24,24", " grand total: ,24,24,24", "Average,12,12,12", ",TOTAL,24,24"} {
		w, err := readString("label,m,n,k\ntotal loss,8,8,8\nb,16,16,16\n" + total)
		if err != nil || len(w.Items) != 2 {
			t.Errorf("%q: got %v, error %v", total, w.Items, err)
		}
		wantNotes(t, w, "passed over line 4")
	}
}

func TestListErrors(t *testing.T) {
	for file, want := range map[string]string{
		"":                                             "no problems",
		"m,n,k\n":                                      "no problems",
		"# c\n1x2x3\n\n1x2\n":                          `line 4: "1x2" is neither`,
		"1,024x64\n":                                   "line 1: ",
		"1,024,64\n":                                   `line 1: N is "024"`,
		"1x2x3\nm,n,k\n4,5,6":                          `line 2: M is "m"`,
		"# c\nm,n,k\n\n1,2,x\n":                        `line 4: K is "x"`,
		"m,n,k\n1,2\n":                                 `line 2: K is ""`,
		"m,n,k\n1.5,2,3\n":                             `line 2: M is "1.5"`,
		"m,n,k\n#REF!,2,3\n":                           `line 2: M is "#REF!"`,
		"m,n,k\n1.000,2,3\n":                           "line 2: M is \"1.000\", which has two readings",
		"m;n;k\n1,000;2;3\n":                           "line 2: M is \"1,000\", which has two readings",
		"m,n,k\n1,500,2,3\n":                           "line 2: 4 cells under 3 headings",
		"m,n,k,M\n1,2,3,4\n":                           `line 2: m is given twice, as "1" and "4"`,
		"m,n,k,shape\n1,2,3,4x5x6\n":                   "line 2: give either",
		"m,n,k,count\n1,2,3,0\n":                       `line 2: count is "0"`,
		"m,n,k,cache\n1,2,3,hot\n":                     `line 2: unknown cache state "hot"`,
		"\nm,n,k,label\n1,2,3,\"a\n4,5,6":              "line 3: extraneous or missing \"",
		"m,n,k\n90000,90000,90000\n":                   "line 2: f32 90000x90000x90000 NN needs 90.52 GiB",
		"m,n,k,transA\n1,2,3,maybe\n":                  `line 2: transA is "maybe"`,
		"m,n,k,trans,tb\n1,2,3,NN,T\n":                 "line 2: give either trans",
		"m,n,k,lda\n64,32,128,64\n":                    "line 2: lda is 64, less than the 128 elements of a stored row, so the list may be column-major; to convert it, swap m with n",
		"m,n,k,tb,ldb\n1,2,3,T,2\n":                    "line 2: ldb is 2, less than the 3",
		"m,n,k,ldc\n1,2,3,1\n":                         "line 2: ldc is 1, less than the 2",
		"m,n,k,layout,lda\n8,2,3,col,7\n":              "line 2: lda is 7, less than the 8 elements of a stored column",
		"m,n,k,layout\n1,2,3,C\n":                      `line 2: layout is "C", want row or col`,
		"m,n,k,lda\n9000,2,3,2000000000\n":             "the limit is",
		"b,m,n,k\n1000000,100,100,100\n":               "batch of 1000000 needs 111.8 GiB",
		"b,m,n,k\n0,1,2,3\n":                           `line 2: batch is "0"`,
		"b,m,n,k,shared_a\n2,1,2,3,A\n":                `line 2: shared_a is "A"`,
		"m,n,k,a_type,b_type\n1,2,3,s,d\n":             `line 2: type is given twice, as "s" and "d"`,
		"m,n,k,precision\n1,2,3,z\n":                   `line 2: unknown type "z"`,
		"m,n,k,routine\n1,2,3,DGEMM\n":                 `line 2: "DGEMM" under the unknown heading "routine"`,
		"m,n,k,A,B\n1,2,3,N,T\n":                       `line 2: "T" under the unknown heading "B"`,
		"[\n(1, 2, 3),\n(8, 1, 2, 3),\n]":              `line 3: "8, 1, 2, 3" is neither`,
		"[(1, 2, 3), (4, 5, n)]":                       `line 1: K is "n"`,
		"```\n\nm,n,k\n# c\n1,2,x\n```":                `line 5: K is "x"`,
		`{"m": 1, "n": 2, "k": 3}`:                     "write a shape list as CSV",
		"version https://git-lfs.github.com/spec/v1\n": "run git lfs pull",
		"PK\x03\x04":                                   "save a sheet as CSV",
		"\x7fELF\x00":                                  "not a record file",
	} {
		_, err := readString(file)
		wantError(t, err, want)
	}
}

// endless repeats one byte for ever.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, strings.Repeat(string(rune(e)), len(p))), nil
}

func TestListLimits(t *testing.T) {
	_, err := read(endless(0), place{}, Options{})
	wantError(t, err, "not a record file")
	_, err = readString("m,n,k\n" + strings.Repeat("1,", maxLineBytes))
	wantError(t, err, "line 2: longer than the limit")
	if testing.Short() {
		t.Skip("the other limits take hundreds of megabytes to reach")
	}
	_, err = read(endless('\n'), place{}, Options{})
	wantError(t, err, "limit of 256 MiB")
	_, err = readString(strings.Repeat("1x2x3\n", maxItems+1))
	wantError(t, err, "line 4000001: more than the limit")
}

// wantLinear checks that the bytes allocated for each problem are few, and do not grow with their number.
func wantLinear(t *testing.T, few, many int, fileOf func(problems int) string) {
	t.Helper()
	var each [2]uint64
	for i, problems := range []int{few, many} {
		file := fileOf(problems)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		w, err := readString(file)
		runtime.ReadMemStats(&after)
		if err != nil || len(w.Items) != problems {
			t.Fatalf("%d items and error %v, want %d", len(w.Items), err, problems)
		}
		each[i] = (after.TotalAlloc - before.TotalAlloc) / uint64(problems)
	}
	t.Log("bytes a problem:", each)
	if each[1] > each[0]*3/2 || each[1] > 3000 {
		t.Errorf("%d bytes for each of %d problems, and %d for each of %d", each[0], few, each[1], many)
	}
}

func TestLongListsTakeLinearMemory(t *testing.T) {
	list := func(header, format string) func(int) string {
		return func(rows int) string {
			text := []byte(header)
			for i := range rows {
				text = fmt.Appendf(text, format, 1+i%100, 1+i/100%100, 1+i/10000)
			}
			return string(text)
		}
	}
	wantLinear(t, 5000, 50_000, list("", "%dx%dx%d\n"))
	wantLinear(t, 5000, 50_000, list("", "(%d, %d, %d), "))
	many := 1_100_000
	if testing.Short() {
		many = 50_000
	}
	wantLinear(t, 5000, many, list("type,m,n,k,ldc,time\n", "f64,%d,%d,%d,300,1.5\n"))
}

func TestListTakesTheTypeNamesOfFrameworks(t *testing.T) {
	w, err := readString("shape,dtype\n1x2x3,float32\n1x2x3,FP16\n1x2x3,bfloat16")
	wantItems(t, w, err, "1 × f32 1x2x3 NN, cold", "1 × f16 1x2x3 weights, cold-weights", "1 × bf16 1x2x3 weights, cold-weights")
}
