//go:build linux && cgo

package main

/*
#cgo CFLAGS: -O2
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

// Each function calls fn, a row-major routine with alpha 1 and beta 0, a number of times.

enum { row_major = 101, no_trans = 111 };

#define GEMM(name, scalar, one, zero)                                                              \
	static void name(void *fn, long calls, bool ta, bool tb, int m, int n, int k,                  \
	                 void *a, int lda, void *b, int ldb, void *c) {                                \
		void (*gemm)(int, int, int, int, int, int, scalar, void *, int, void *, int, scalar, void *, int) = fn; \
		while (calls--)                                                                            \
			gemm(row_major, no_trans + ta, no_trans + tb, m, n, k, one, a, lda, b, ldb, zero, c, n); \
	}

#define GEMV(name, scalar)                                                                         \
	static void name(void *fn, long calls, bool t, int m, int n, void *a, void *x, void *y) {      \
		void (*gemv)(int, int, int, int, scalar, void *, int, void *, int, scalar, void *, int) = fn; \
		while (calls--)                                                                            \
			gemv(row_major, no_trans + t, m, n, 1, a, n, x, 1, 0, y, 1);                           \
	}

#define BATCH(name, scalar)                                                                        \
	static void name(void *fn, long calls, bool ta, bool tb, int m, int n, int k, void *a, int lda, \
	                 int step_a, void *b, int ldb, int step_b, void *c, int count) {               \
		void (*batch)(int, int, int, int, int, int, scalar, void *, int, int, void *, int, int,    \
		              scalar, void *, int, int, int) = fn;                                         \
		while (calls--)                                                                            \
			batch(row_major, no_trans + ta, no_trans + tb, m, n, k, 1, a, lda, step_a,             \
			      b, ldb, step_b, 0, c, n, m * n, count);                                          \
	}

GEMM(sgemm, float, 1, 0)
GEMM(dgemm, double, 1, 0)
GEMM(cgemm, void *, ((float[]){1, 0}), ((float[]){0, 0}))
GEMM(zgemm, void *, ((double[]){1, 0}), ((double[]){0, 0}))
GEMV(sgemv, float)
GEMV(dgemv, double)
BATCH(sbatch, float)
BATCH(dbatch, double)

static void onednn(void *fn, long calls, bool ta, bool tb, int m, int n, int k,
                   void *a, int lda, void *b, int ldb, void *c) {
	int (*gemm)(char, char, int64_t, int64_t, int64_t, float, void *, int64_t, void *, int64_t, float, void *, int64_t) = fn;
	while (calls--)
		gemm("NT"[ta], "NT"[tb], m, n, k, 1, a, lda, b, ldb, 0, c, n);
}
*/
import "C"

import (
	"errors"
	"path/filepath"
	"unsafe"

	"github.com/autotune/autotune/profiles"
)

// load opens a shared library for the rest of the process's life.
func load(path string) (unsafe.Pointer, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	if handle := C.dlopen(name, C.RTLD_NOW); handle != nil {
		return handle, nil
	}
	return nil, errors.New(C.GoString(C.dlerror()))
}

func symbol(handle unsafe.Pointer, name string) (unsafe.Pointer, error) {
	text := C.CString(name)
	defer C.free(unsafe.Pointer(text))
	if address := C.dlsym(handle, text); address != nil {
		return address, nil
	}
	return nil, errors.New(C.GoString(C.dlerror()))
}

func pointer(b []byte) unsafe.Pointer { return unsafe.Pointer(&b[0]) }

// openBLAS returns the opener of a library with the CBLAS interface.
func openBLAS(file string) func(setup) (preparer, error) {
	return func(s setup) (preparer, error) { return openCBLAS(filepath.Join(s.Folders.BLAS, file)) }
}

func openAOCL(s setup) (preparer, error) { return openCBLAS(s.Folders.AOCL) }

func openCBLAS(path string) (preparer, error) {
	handle, err := load(path)
	return func(j job, o operands) ([]method, error) {
		prefix := "cblas_" + blasLetter(j)
		if j.batched() {
			batch, err := batchMethod(handle, prefix+"gemm_batch_strided", j, o)
			return []method{batch}, err
		}
		gemm, err := gemmMethod(handle, prefix+"gemm", j, o)
		v, ok := asGemv(j, o)
		if err != nil || !ok {
			return []method{gemm}, err
		}
		gemv, err := gemvMethod(handle, prefix+"gemv", v, o.c)
		return []method{gemm, gemv}, err
	}, err
}

func blasLetter(j job) string {
	letters := "sd"
	if j.Complex {
		letters = "cz"
	}
	if j.Type == profiles.F64 {
		return letters[1:]
	}
	return letters[:1]
}

func gemmMethod(handle unsafe.Pointer, name string, j job, o operands) (method, error) {
	fn, err := symbol(handle, name)
	strideA, strideB := j.strides()
	tA, tB := C.bool(j.TransA), C.bool(j.TransB)
	m, n, k := C.int(j.M), C.int(j.N), C.int(j.K)
	a, lda := pointer(o.a), C.int(strideA)
	b, ldb := pointer(o.b), C.int(strideB)
	c := pointer(o.c)
	return method{"gemm", func(calls int) {
		switch calls := C.long(calls); name {
		case "cblas_sgemm":
			C.sgemm(fn, calls, tA, tB, m, n, k, a, lda, b, ldb, c)
		case "cblas_dgemm":
			C.dgemm(fn, calls, tA, tB, m, n, k, a, lda, b, ldb, c)
		case "cblas_cgemm":
			C.cgemm(fn, calls, tA, tB, m, n, k, a, lda, b, ldb, c)
		case "cblas_zgemm":
			C.zgemm(fn, calls, tA, tB, m, n, k, a, lda, b, ldb, c)
		case "dnnl_sgemm":
			C.onednn(fn, calls, tA, tB, m, n, k, a, lda, b, ldb, c)
		}
	}}, err
}

func batchMethod(handle unsafe.Pointer, name string, j job, o operands) (method, error) {
	fn, err := symbol(handle, name)
	strideA, strideB := j.strides()
	stepA, stepB, _ := j.steps()
	tA, tB := C.bool(j.TransA), C.bool(j.TransB)
	m, n, k := C.int(j.M), C.int(j.N), C.int(j.K)
	a, lda := pointer(o.a), C.int(strideA)
	b, ldb := pointer(o.b), C.int(strideB)
	c := pointer(o.c)
	return method{"batch", func(calls int) {
		if j.Type == profiles.F64 {
			C.dbatch(fn, C.long(calls), tA, tB, m, n, k, a, lda, C.int(stepA), b, ldb, C.int(stepB), c, C.int(j.Batch))
		} else {
			C.sbatch(fn, C.long(calls), tA, tB, m, n, k, a, lda, C.int(stepA), b, ldb, C.int(stepB), c, C.int(j.Batch))
		}
	}}, err
}

func gemvMethod(handle unsafe.Pointer, name string, v gemvCall, result []byte) (method, error) {
	fn, err := symbol(handle, name)
	t, m, n := C.bool(v.transposed), C.int(v.rows), C.int(v.cols)
	a, x, y := pointer(v.matrix), pointer(v.vector), pointer(result)
	return method{"gemv", func(calls int) {
		if name == "cblas_sgemv" {
			C.sgemv(fn, C.long(calls), t, m, n, a, x, y)
		} else {
			C.dgemv(fn, C.long(calls), t, m, n, a, x, y)
		}
	}}, err
}
