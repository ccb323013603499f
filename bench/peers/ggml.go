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
	profiles.F32: 0, profiles.F16: 1, profiles.BF16: 30,
	profiles.Q4_0: 2, profiles.Q4_1: 3, profiles.Q5_0: 6, profiles.Q5_1: 7, profiles.Q8_0: 8,
	profiles.Q2_K: 10, profiles.Q3_K: 11, profiles.Q4_K: 12, profiles.Q5_K: 13, profiles.Q6_K: 14,
	profiles.IQ4_NL: 20, profiles.IQ4_XS: 23, profiles.MXFP4: 39,
}

func ggmlJob(j job) bool {
	_, known := ggmlTypes[j.Type]
	return j.stored() && !j.BF16Input && known
}

func openGGML(s setup) (preparer, error) {
	backend, err := bestBackend(s.Folders.GGML)
	if err != nil {
		return nil, err
	}
	C.backend_start(backend, C.int(s.Threads))
	layouts := []weightLayout{{name: "plain", bufferType: C.buffer_type(0)}}
	for i := C.int(1); C.buffer_type(i) != nil; i++ {
		layouts = append(layouts, weightLayout{name: "repacked", bufferType: C.buffer_type(i)})
	}
	if len(layouts) < 2 {
		return nil, fmt.Errorf("the build in %q cannot repack weights, which would make it an unfair peer", s.Folders.GGML)
	}
	return graphsIn(layouts), nil
}

func openIK(s setup) (preparer, error) {
	handle, err := load(s.Folders.IK)
	if err != nil {
		return nil, err
	}
	C.ik_start(handle, C.int(s.Threads))
	plain := C.buffer_type(0)
	return graphsIn([]weightLayout{{name: "plain", bufferType: plain}, {name: "repacked", bufferType: plain, ikRepack: true}}), nil
}

// A weightLayout is one way in which ggml can hold weights.
type weightLayout struct {
	name       string
	bufferType unsafe.Pointer
	ikRepack   bool
}

// graphsIn returns a preparer that plans a graph for each layout that takes a job's weights.
func graphsIn(layouts []weightLayout) preparer {
	products := make([]C.struct_product, len(layouts))
	return func(j job, o operands) ([]method, error) {
		var methods []method
		for i, layout := range layouts {
			p := &products[i]
			C.product_free(p)
			if C.product_build(p, layout.bufferType, C.bool(layout.ikRepack), C.int(ggmlTypes[j.Type]),
				C.long(j.M), C.long(j.N), C.long(j.K), pointer(o.a), pointer(o.b), pointer(o.c)) {
				methods = append(methods, method{layout.name, func(calls int) { C.product_run(p, C.long(calls)) }})
			}
		}
		return methods, nil
	}
}

// bestBackend loads the build of ggml's CPU backend that ggml itself would choose.
func bestBackend(folder string) (unsafe.Pointer, error) {
	if _, err := load(filepath.Join(folder, "libggml-base.so")); err != nil {
		return nil, err
	}
	pattern := cmp.Or(os.Getenv(ggmlBuildVariable), "libggml-cpu*.so")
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
