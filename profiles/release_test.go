package profiles

import (
	"runtime/debug"
	"testing"
)

func TestVersionIsThisModules(t *testing.T) {
	ours, theirs := debug.Module{Path: modulePath, Version: "v1.2.0"}, debug.Module{Path: "example.com/app", Version: "v9.0.0"}
	replaced := debug.Module{Path: modulePath, Version: "v1.2.0", Replace: &debug.Module{Path: "../autotune"}}
	for _, c := range []struct {
		info debug.BuildInfo
		want string
	}{
		{debug.BuildInfo{Main: ours}, "v1.2.0"},
		{debug.BuildInfo{Main: theirs, Deps: []*debug.Module{&ours}}, "v1.2.0"},
		{debug.BuildInfo{Main: theirs, Deps: []*debug.Module{&replaced}}, "(devel)"},
	} {
		if got := versionIn(&c.info); got != c.want {
			t.Errorf("%v: got %q, want %q", &c.info, got, c.want)
		}
	}
}
