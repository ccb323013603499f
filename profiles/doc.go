// Package profiles defines what the tuner and the kernels share: problems, plans, the identity of a
// CPU, and the files that hold them.
//
// A [Profile] holds one CPU's cost models and its best plans by problem and thread limit, with the
// measurements behind them. A file holds a [Bundle] of one or more profiles. [Load] and [LoadFS] read
// files and folders, [Merge] combines bundles, and [Bundle.Match] picks the profile for a CPU.
// [ReadRecord] reads the calls that a program recorded.
//
// A profile is untrusted input. This package checks its syntax and bounds; whether a plan can run is
// for package kernels to say. A file is read whole or not at all: one of a later version, or with a
// field or a name that this release does not know, is refused.
package profiles
