//go:build linux && cgo

package main

// #cgo CFLAGS: -std=gnu17
// #include "ggml_driver.h"
import "C"

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"unsafe"

	"github.com/autotune/autotune/profiles"
)

// ggmlBuildVariable names the one build of the CPU backend that a worker may load.
const ggmlBuildVariable = "PEERS_GGML_BUILD"

var ggmlTypes = map[profiles.Type]int{
	profiles.F32: 0, profiles.F16: 1, profiles.Q4_0: 2, profiles.Q4_1: 3, profiles.Q8_0: 8, profiles.BF16: 30,
}

func ggmlJob(j job) bool {
	_, known := ggmlTypes[j.Type]
	return j.stored() && known
}

func openGGML(s setup) (preparer, error) {
	backend, err := bestBackend(s.Folders.GGML)
	if err != nil {
		return nil, err
	}
	C.backend_start(backend, C.int(s.Threads))
	products := new([2]C.struct_product)
	return func(j job, o operands) ([]method, error) {
		var methods []method
		for i, name := range []string{"plain", "repacked"} {
			p := &products[i]
			C.product_free(p)
			if C.product_build(p, name == "repacked", C.int(ggmlTypes[j.Type]),
				C.long(j.M), C.long(j.N), C.long(j.K), pointer(o.a), pointer(o.b), pointer(o.c)) {
				methods = append(methods, method{name, func(calls int) { C.product_run(p, C.long(calls)) }})
			}
		}
		return methods, nil
	}, nil
}

// bestBackend loads the build of ggml's CPU backend that ggml itself would choose.
func bestBackend(folder string) (unsafe.Pointer, error) {
	if _, err := load(filepath.Join(folder, "libggml-base.so")); err != nil {
		return nil, err
	}
	pattern := "libggml-cpu-" + cmp.Or(os.Getenv(ggmlBuildVariable), "*") + ".so"
	builds, err := filepath.Glob(filepath.Join(folder, pattern))
	if err != nil {
		return nil, err
	}
	var best unsafe.Pointer
	var bestScore C.int
	for _, path := range builds {
		handle, err := load(path)
		if err != nil {
			return nil, err
		}
		if score := C.backend_score(handle); score > bestScore {
			best, bestScore = handle, score
		}
	}
	if best == nil {
		return nil, fmt.Errorf("no %s in %q runs on this CPU", pattern, folder)
	}
	return best, nil
}
