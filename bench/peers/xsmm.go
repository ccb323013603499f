//go:build linux && cgo

package main

/*
#include <stdbool.h>
#include <stddef.h>

// libxsmm is column-major, so it is asked for the transpose of the product, with the operands swapped.

static void *xsmm_dispatch(void *fn, bool ta, int m, int n, int k, int lda) {
	void *(*dispatch)(int, int, int, int *, int *, int *, void *, void *, int *, int *) = fn;
	enum { transpose_second = 2 };
	int flags = ta ? transpose_second : 0, no_prefetch = 0;
	double zero = 0; // The same bits serve as a float. Without an alpha, it is 1.
	return dispatch(n, m, k, &n, &lda, &n, NULL, &zero, &flags, &no_prefetch);
}

static void xsmm_run(void *fn, long calls, void *a, void *b, void *c) {
	void (*kernel)(void *, void *, void *) = fn;
	while (calls--)
		kernel(b, a, c);
}
*/
import "C"

import (
	"path/filepath"

	"github.com/autotune/autotune/profiles"
)

// xsmmJob accepts small real products. libxsmm generates no kernel for a transposed B.
func xsmmJob(j job) bool {
	return j.Op == profiles.MatMul && !j.Complex && !j.TransB && j.M*j.N*j.K <= 256*256*256
}

func openXSMM(s setup) (preparer, error) {
	handle, err := load(filepath.Join(s.Folders.BLAS, "libxsmm.so"))
	return func(j job, o operands) ([]method, error) {
		dispatch, err := symbol(handle, "libxsmm_"+blasLetter(j)+"mmdispatch")
		if err != nil {
			return nil, err
		}
		lda, _ := j.strides()
		kernel := C.xsmm_dispatch(dispatch, C.bool(j.TransA), C.int(j.M), C.int(j.N), C.int(j.K), C.int(lda))
		if kernel == nil {
			return nil, nil // It declines a shape whose code would be too long.
		}
		a, b, c := pointer(o.a), pointer(o.b), pointer(o.c)
		return []method{{"kernel", func(calls int) { C.xsmm_run(kernel, C.long(calls), a, b, c) }}}, nil
	}, err
}
