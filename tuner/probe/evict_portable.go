//go:build !(amd64 || (arm64 && (linux || darwin))) || purego

package probe

const hasFlush = false

func flush([]byte) {}
