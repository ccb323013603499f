//go:build (amd64 || (arm64 && (linux || darwin))) && !purego

package probe

const hasFlush = true

// flush removes a buffer from every cache of every core. Assembly is not preempted, so each call of it is short.
func flush(b []byte) {
	for ; len(b) > 0; b = b[min(len(b), callBytes):] {
		evict(&b[0], min(len(b), callBytes))
	}
}

//go:noescape
func evict(first *byte, bytes int)
