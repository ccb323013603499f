module github.com/autotune/autotune/bench/peers

go 1.26.0

require (
	github.com/gomlx/compute v0.1.45
	github.com/autotune/autotune v0.0.0
	github.com/spf13/pflag v1.0.10
	golang.org/x/sys v0.51.0
	gonum.org/v1/gonum v0.17.0
)

require (
	github.com/edsrzf/mmap-go v1.2.0 // indirect
	github.com/go-logr/logr v1.4.3 // indirect
	github.com/gofrs/flock v0.13.2 // indirect
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	github.com/pkg/errors v0.9.1 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/exp v0.0.0-20260908205506-85c1c2202aba // indirect
	golang.org/x/text v0.45.0 // indirect
	k8s.io/klog/v2 v2.140.0 // indirect
)

replace github.com/autotune/autotune => ../..
