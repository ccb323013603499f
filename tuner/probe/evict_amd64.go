//go:build !purego

package probe

// hasCLFLUSHOPT is read by evict. Neither x/sys/cpu nor cpuid reports the feature.
var hasCLFLUSHOPT = detectCLFLUSHOPT() //nolint:unused // The linter does not read assembly.

func detectCLFLUSHOPT() bool //nolint:unused // Nor does it see a use of this.
