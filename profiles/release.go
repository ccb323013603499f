package profiles

import (
	"cmp"
	"runtime/debug"
	"sync"
)

const modulePath = "github.com/autotune/autotune"

// ThisRelease returns this module's version, as the go command stamped it on the program.
var ThisRelease = sync.OnceValue(func() string {
	info, _ := debug.ReadBuildInfo()
	return versionIn(cmp.Or(info, new(debug.BuildInfo)))
})

// versionIn looks among the dependencies too, for a program that tunes itself.
func versionIn(info *debug.BuildInfo) string {
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if version := cmp.Or(m.Replace, m).Version; m.Path == modulePath && version != "" {
			return version
		}
	}
	return "(devel)"
}
