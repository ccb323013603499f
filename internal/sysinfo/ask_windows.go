package sysinfo

import "golang.org/x/sys/windows/registry"

// ask names an Arm machine by its first core, whose main ID register Windows copies into the registry.
func ask() (m Machine) {
	key, err := registry.OpenKey(registry.LOCAL_MACHINE, `HARDWARE\DESCRIPTION\System\CentralProcessor\0`, registry.QUERY_VALUE)
	if err != nil {
		return m
	}
	defer func() { _ = key.Close() }()
	if midr, _, err := key.GetIntegerValue("CP 4000"); err == nil {
		m.Vendor, m.Model = armCore(midr)
	}
	return m
}
