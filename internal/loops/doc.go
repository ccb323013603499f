// Package loops is the one set of loops around the micro-kernels. It serves every type, weight format and
// instruction set, and follows a schedule, which has made all the decisions. These are the loops of BLIS:
//
//	for each task: a rectangle of C, a range of K, or some products   threads.go, splitk.go, batch.go
//	  for NC columns                                                  blocks.go
//	    for KC of depth: pack B                                       pack.go, copies.go
//	      for MC rows: pack A
//	        for each run of equal tiles, for each chain               tiles.go
//	          call the micro-kernel                                   package micro
//
// Unlike BLIS, it packs only where the plan says so, since the micro-kernels can read most operands in place.
// Each thread packs for itself, unless the plan has them share a copy. The other routes of package schedule change
// the middle loops (blocks.go, shallow.go) or skip them (small.go, rectify.go).
//
// The package trusts its caller to have checked the operands and the plan.
package loops
