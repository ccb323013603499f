//go:build linux && cgo

package main

// #include "onednn_driver.h"
import "C"

import (
	"errors"
	"path/filepath"

	"github.com/autotune/autotune/profiles"
)

func oneDNNJob(j job) bool {
	// It broadcasts one operand over a batch, but not both.
	return j.BF16Input || realJob(j) && j.Type == profiles.F32 && (!j.SharedA || !j.SharedB)
}

func openOneDNN(s setup) (preparer, error) {
	handle, err := load(filepath.Join(s.Folders.BLAS, "libdnnl.so"))
	if err != nil {
		return nil, err
	}
	if !C.onednn_start(handle) {
		return nil, errors.New("libdnnl.so is not oneDNN 3 with a CPU engine")
	}
	plain, prepacked := new(C.struct_matmul), new(C.struct_matmul)
	return func(j job, o operands) (methods []method, err error) {
		a, b, c := tensors(j, o)
		offer := func(name string, m *C.struct_matmul) {
			C.matmul_free(m)
			if C.matmul_build(m, a, b, c, m == prepacked) {
				methods = append(methods, method{name, func(calls int) { C.matmul_run(m, C.long(calls)) }})
			}
		}
		if j.Op == profiles.MatMul {
			methods = make([]method, 1)
			methods[0], err = gemmMethod(handle, "dnnl_sgemm", j, o)
		}
		offer("matmul", plain)
		if j.stored() {
			offer("prepacked", prepacked)
		}
		return methods, err
	}, nil
}

func tensors(j job, o operands) (a, b, c C.struct_tensor) {
	tensor := func(rows, cols int, transposed, shared bool, data []byte) C.struct_tensor {
		count, r, c := C.int64_t(j.count()), C.int64_t(rows), C.int64_t(cols)
		if shared {
			count = 1
		}
		t := C.struct_tensor{sizes: [3]C.int64_t{count, r, c}, strides: [3]C.int64_t{r * c, c, 1}, data: pointer(data)}
		if transposed {
			t.strides[1], t.strides[2] = 1, r
		}
		return t
	}
	a, b = tensor(j.M, j.K, j.TransA, j.SharedA, o.a), tensor(j.K, j.N, j.TransB, j.SharedB, o.b)
	a.bf16, b.bf16 = C.bool(j.BF16Input), C.bool(j.BF16Input)
	return a, b, tensor(j.M, j.N, false, false, o.c)
}
