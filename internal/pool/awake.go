package pool

// Awake returns how many workers have a processor or wait for one.
func Awake() (workers int) {
	for _, crew := range [...][]worker{floating, pinned} {
		for i := range crew {
			if state := crew[i].offered.Load(); state != parked && state != absent {
				workers++
			}
		}
	}
	return workers
}
