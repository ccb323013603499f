package pool

// Awake returns how many workers have a processor or wait for one.
func Awake() (count int) {
	for _, workers := range [...][]worker{floating, pinned} {
		for i := range workers {
			if state := workers[i].offered.Load(); state != parked && state != absent {
				count++
			}
		}
	}
	return count
}
