package sysinfo

import (
	"encoding/binary"
	"io/fs"
	"reflect"
	"testing"
)

func TestSysctl(t *testing.T) {
	for name, test := range map[string]struct {
		variables map[string]any
		want      Machine
	}{
		"Apple M1 Pro": {
			map[string]any{
				"hw.optional.arm64": int32(1), "hw.cpufamily": uint32(0x1b588bb3),
				"machdep.cpu.brand_string": []byte("Apple M1 Pro\x00"),
				"hw.packages":              int32(1), "hw.physicalcpu": int32(10), "hw.logicalcpu": int32(10),
				"hw.l1dcachesize": int64(64 << 10), "hw.l2cachesize": int64(4 << 20), "hw.cachelinesize": int64(128),
				"hw.perflevel0.physicalcpu": int32(8), "hw.perflevel0.cpusperl2": int32(4),
				"hw.perflevel0.l1dcachesize": int32(128 << 10), "hw.perflevel0.l2cachesize": int32(12 << 20),
			},
			Machine{
				Vendor: "Apple", Family: 0x1b58, Model: 0x8bb3, Brand: "Apple M1 Pro",
				L1: Cache{128 << 10, 1, 0, 128}, L2: Cache{12 << 20, 4, 0, 128}, L3: Cache{LineBytes: 128}, Topology: Topology{1, 10, 8, 10},
			},
		},
		"design number with its top bit set": {
			map[string]any{"hw.optional.arm64": int32(1), "hw.cpufamily": uint32(0xda33d83d)},
			Machine{Vendor: "Apple", Family: 0xda33, Model: 0xd83d},
		},
		"Intel without performance levels": {
			map[string]any{
				"hw.cpufamily": uint32(0x0f817246),
				"hw.packages":  int32(1), "hw.physicalcpu": int32(6), "hw.logicalcpu": int32(12),
				"hw.l1dcachesize": int64(32 << 10), "hw.l2cachesize": int64(256 << 10), "hw.l3cachesize": int64(12 << 20),
			},
			Machine{L1: Cache{32 << 10, 2, 0, 0}, L2: Cache{256 << 10, 0, 0, 0}, L3: Cache{12 << 20, 0, 0, 0}, Topology: Topology{1, 6, 0, 12}},
		},
	} {
		mac := sysctl(func(name string, _ ...int) ([]byte, error) {
			if value, ok := test.variables[name]; ok {
				return binary.Append(nil, binary.LittleEndian, value)
			}
			return nil, fs.ErrNotExist
		})
		if got := mac.machine(); !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s:\ngot  %+v\nwant %+v", name, got, test.want)
		}
	}
}
