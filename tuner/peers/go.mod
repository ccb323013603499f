module github.com/autotune/autotune/tuner/peers

go 1.26.0

require (
	github.com/autotune/autotune v0.0.0
	github.com/spf13/pflag v1.0.10
	golang.org/x/sys v0.51.0
	gonum.org/v1/gonum v0.17.0
)

require (
	github.com/edsrzf/mmap-go v1.2.0 // indirect
	github.com/gofrs/flock v0.13.2 // indirect
	github.com/klauspost/cpuid/v2 v2.4.2 // indirect
	github.com/x448/float16 v0.8.4 // indirect
	golang.org/x/text v0.45.0 // indirect
)

replace github.com/autotune/autotune => ../..
