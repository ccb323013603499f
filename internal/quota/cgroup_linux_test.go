package quota

import (
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
)

const (
	mountV2 = "21 1 8:1 / / rw,relatime shared:1 - ext4 /dev/sda1 rw\n" +
		"30 21 0:26 / /sys/fs/cgroup rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n"
	mountV1 = "31 30 0:27 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw\n" +
		"32 30 0:28 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n" +
		"33 30 0:29 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
)

// tree is a fixture: the two files of /proc/self, and files under /sys/fs/cgroup.
type tree struct {
	membership, mountinfo string
	files                 map[string]string
}

func (t tree) mapFS() fstest.MapFS {
	root := fstest.MapFS{
		"proc/self/cgroup":    {Data: []byte(t.membership + "\n")},
		"proc/self/mountinfo": {Data: []byte(t.mountinfo)},
	}
	for name, text := range t.files {
		root["sys/fs/cgroup/"+name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return root
}

func container(cpuMax string) tree {
	return tree{"0::/", mountV2, map[string]string{"cpu.max": cpuMax}}
}

func TestCgroup(t *testing.T) {
	for name, test := range map[string]struct {
		tree tree
		want int
	}{
		"v2 container":      {container("200000 100000"), 2},
		"v2 other period":   {container("200000 25000"), 8},
		"v2 fraction":       {container("250000 100000"), 2},
		"v2 under one CPU":  {container("10000 100000"), 1},
		"v2 no quota":       {container("max 100000"), unlimited},
		"v2 zero period":    {container("100000 0"), unlimited},
		"v2 enormous quota": {container("99999999999999999999 100000"), unlimited},
		"v2 empty file":     {container(""), unlimited},
		"v2 tighter parent": {tree{"0::/pods/a:b/app", mountV2, map[string]string{
			"pods/cpu.max": "600000 100000", "pods/a:b/cpu.max": "300000 100000", "pods/a:b/app/cpu.max": "max 100000",
			"pods/other/cpu.max": "100000 100000",
		}}, 3},
		"v2 outside its namespace": {tree{"0::/../other", mountV2, map[string]string{"cpu.max": "100000 100000"}}, unlimited},
		"v2 space in the mount point": {tree{"0::/app", `30 21 0:26 / /sys/fs/cgroup/a\040b rw - cgroup2  rw`, map[string]string{
			"a b/app/cpu.max": "400000 100000",
		}}, 4},
		"v1 beside v2": {tree{"0::/app\n5:cpuset:/\n4:cpu,cpuacct:/app", mountV1, map[string]string{
			"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100000",
			"cpu,cpuacct/app/cpu.cfs_quota_us": "150000", "cpu,cpuacct/app/cpu.cfs_period_us": "50000",
		}}, 3},
		"v1 no quota": {tree{"4:cpu,cpuacct:/", mountV1, map[string]string{
			"cpu,cpuacct/cpu.cfs_quota_us": "-1", "cpu,cpuacct/cpu.cfs_period_us": "100000",
		}}, unlimited},
		"v1 container mounts its own group": {tree{
			"4:cpu:/docker/ab",
			"33 30 0:29 /docker/a /sys/fs/cgroup/other ro - cgroup cgroup rw,cpu\n" +
				"34 30 0:29 /docker/ab /sys/fs/cgroup/cpu ro master:9 - cgroup cgroup rw,cpu\n",
			map[string]string{
				"other/cpu.cfs_quota_us": "100000", "other/cpu.cfs_period_us": "100000",
				"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000",
			},
		}, 2},
		"v1 without the controller": {tree{"5:cpuset:/\n0::/app", mountV1, map[string]string{
			"unified/app/cpu.max": "500000 100000",
		}}, 5},
		"not mounted": {tree{"0::/app", "", nil}, unlimited},
	} {
		if got := (&cgroup{root: test.tree.mapFS()}).cpus(); got != test.want {
			t.Errorf("%s: got %d CPUs, want %d", name, got, test.want)
		}
	}
	if got := (&cgroup{root: fstest.MapFS{}}).cpus(); got != unlimited {
		t.Errorf("without /proc: got %d CPUs", got)
	}
}

func TestMemoryLimit(t *testing.T) {
	const mountMemory = "34 30 0:30 / /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n"
	for name, test := range map[string]struct {
		tree tree
		want int64
	}{
		"v2 container": {tree{"0::/", mountV2, map[string]string{"memory.max": "8589934592"}}, 8 << 30},
		"v2 no limit":  {tree{"0::/", mountV2, map[string]string{"memory.max": "max"}}, math.MaxInt64},
		"v2 tighter parent": {tree{"0::/pod/app", mountV2, map[string]string{
			"pod/memory.max": "4096", "pod/app/memory.max": "8192",
		}}, 4096},
		"v1 beside v2": {tree{"0::/\n4:cpu,cpuacct:/\n6:memory:/app", mountV1 + mountMemory, map[string]string{
			"memory/memory.limit_in_bytes": "9223372036854771712", "memory/app/memory.limit_in_bytes": "8192",
		}}, 8192},
		"v1 hidden parent": {tree{"6:memory:/", mountMemory, map[string]string{
			"memory/memory.limit_in_bytes": "8192", "memory/memory.stat": "rss 1\nhierarchical_memory_limit 4096\ntotal_rss 1",
		}}, 4096},
		"not mounted": {tree{"0::/app", "", nil}, math.MaxInt64},
	} {
		if got := memoryLimit(test.tree.mapFS()); got != test.want {
			t.Errorf("%s: got %d bytes, want %d", name, got, test.want)
		}
	}
}

func TestCgroupFollowsChanges(t *testing.T) {
	dir := t.TempDir()
	fixture := tree{"0::/a", mountV2, map[string]string{"a/cpu.max": "max 100000", "b/cpu.max": "700000 100000"}}
	if err := os.CopyFS(dir, fixture.mapFS()); err != nil {
		t.Fatal(err)
	}
	c := cgroup{root: os.DirFS(dir)}
	c.cpus()
	for _, step := range []struct {
		file, text string
		want       int
	}{
		{"sys/fs/cgroup/a/cpu.max", "200000 100000", 2},
		{"sys/fs/cgroup/a/cpu.max", "max 100000", unlimited},
		{"proc/self/cgroup", "0::/b", 7},
	} {
		if err := os.WriteFile(filepath.Join(dir, step.file), []byte(step.text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := c.cpus(); got != step.want {
			t.Errorf("with %q in %s: got %d CPUs, want %d", step.text, step.file, got, step.want)
		}
		if allocs := testing.AllocsPerRun(5, func() { c.cpus() }); allocs != 0 {
			t.Errorf("with %q in %s: a reading allocates %v times", step.text, step.file, allocs)
		}
	}
}

func FuzzCgroup(f *testing.F) {
	f.Add("0::/", mountV2, "200000 100000")
	f.Add("4:cpu,cpuacct:/a/../b", mountV1, "-1")
	f.Fuzz(func(t *testing.T, membership, mountinfo, cpuMax string) {
		fixture := tree{membership, mountinfo, map[string]string{"cpu.max": cpuMax}}
		got := (&cgroup{root: fixture.mapFS()}).cpus()
		if got < 1 || got != unlimited && strings.HasPrefix(cpuMax, "max") {
			t.Errorf("got %d CPUs", got)
		}
	})
}
