//go:build (amd64 || (arm64 && (linux || darwin))) && !purego

package probe

// Evict removes buffers from every cache of every core.
func Evict(buffers ...[]byte) {
	for _, b := range buffers {
		// Assembly is not preempted, so each call is short.
		for ; len(b) > 0; b = b[min(len(b), callBytes):] {
			evict(&b[0], min(len(b), callBytes))
		}
	}
}

//go:noescape
func evict(first *byte, bytes int)
