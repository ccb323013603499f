//go:build !linux

package scratch

func adviseHugePages([]byte) {}
