//go:build unix

package gonumblas_test

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
	"gonum.org/v1/gonum/blas"
)

// beforeGuard returns ones that end at a page that faults when touched.
func beforeGuard(t *testing.T, n int) []float32 {
	page := os.Getpagesize()
	size := (4*n/page + 1) * page
	memory, err := unix.Mmap(-1, 0, size+page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err == nil {
		t.Cleanup(func() { _ = unix.Munmap(memory) })
		err = unix.Mprotect(memory[size:], unix.PROT_NONE)
	}
	if err != nil {
		t.Skip(err)
	}
	ones := unsafe.Slice((*float32)(unsafe.Pointer(&memory[size-4*n])), n)
	for i := range ones {
		ones[i] = 1
	}
	return ones
}

// A routine that touches anything past an operand crashes this test.
func TestRoutinesStayWithinTheirOperands(t *testing.T) {
	if os.Getenv("AUTOTUNE_TEST_GUARD_GAP") != "" {
		t.Skip("QEMU reads every lane of a masked load")
	}
	eachVectorISA(t, func(t *testing.T) {
		for n := 32; n <= 49; n++ {
			a, b, x, y := beforeGuard(t, n*n), beforeGuard(t, n*n), beforeGuard(t, n), beforeGuard(t, n)
			ours.Sger(n, n, 1, x, 1, y, 1, b, n)
			for _, trans := range []blas.Transpose{blas.NoTrans, blas.Trans} {
				for _, ul := range []blas.Uplo{blas.Lower, blas.Upper} {
					ours.Sgemv(trans, n, n, 1, a, n, x, 1, 0, y, 1)
					ours.Ssymv(ul, n, 1, a, n, x, 1, 0, y, 1)
					ours.Ssyr2(ul, n, 1, x, 1, y, 1, b, n)
					ours.Strmv(ul, trans, blas.NonUnit, n, a, n, x, 1)
					ours.Strsv(ul, trans, blas.NonUnit, n, a, n, x, 1)
					ours.Strmm(blas.Left, ul, trans, blas.NonUnit, n, n, 1, a, n, b, n)
					ours.Strsm(blas.Right, ul, trans, blas.NonUnit, n, n, 1, a, n, b, n)
				}
			}
			if x[n-1] != 1 || y[n-1] != float32(n) {
				t.Errorf("at n = %d, x ends in %v and y in %v", n, x[n-1], y[n-1])
			}
		}
	})
}
