package tuner

import (
	"cmp"
	"runtime/debug"
	"sync"
)

const modulePath = "github.com/autotune/autotune"

// release returns this module's version, as the go command stamped it on the program.
var release = sync.OnceValue(func() string {
	info, _ := debug.ReadBuildInfo()
	return releaseIn(cmp.Or(info, new(debug.BuildInfo)))
})

// releaseIn looks among the dependencies too, for a program that tunes itself.
func releaseIn(info *debug.BuildInfo) string {
	for _, m := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if version := cmp.Or(m.Replace, m).Version; m.Path == modulePath && version != "" {
			return version
		}
	}
	return "(devel)"
}
