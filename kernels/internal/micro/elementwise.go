package micro

// ElementTools are the routines that work on float32 values one by one.
type ElementTools struct {
	// Rectify writes 0 where A is at most 0, and B elsewhere, for K values. K is a multiple of [Granule].
	Rectify Routine
}

const goRectify = goElementRoutines

var portableElementTools = ElementTools{Rectify: goRectify}

func callPortableElementwise(_ Routine, args *Args) { rectify(args) }

func rectify(args *Args) {
	x, y, out := values[float32](args.A, args.K), values[float32](args.B, args.K), values[float32](args.C, args.K)
	for i := range out {
		if x[i] <= 0 {
			out[i] = 0
		} else {
			out[i] = y[i]
		}
	}
}
