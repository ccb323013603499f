//go:build !linux

package measure

func moveToAnyCore() {}
