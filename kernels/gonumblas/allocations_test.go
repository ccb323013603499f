package gonumblas_test

import (
	"fmt"
	"testing"

	"github.com/autotune/autotune/internal/alloctest"
)

func TestNoWarmCallAllocates(t *testing.T) {
	for _, n := range []int{3, 8, 20, 50, 130} {
		run, _, _ := everyRoutine(ours, n)
		alloctest.WantNone(t, fmt.Sprint("a routine of size ", n), run)
	}
}
