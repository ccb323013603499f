package measure

import (
	"math"
	"os"
	"regexp"
	"runtime/metrics"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/autotune/autotune/internal/quota"
)

// runtimeRoom is the address space to leave for threads, scratch memory and the heap's own growth.
const runtimeRoom = 512 << 20

var cgroupLimit = quota.Memory // tests replace it

// availableMemory returns the bytes that the process can still get from the machine, from its cgroup
// and that one's parents, and from its address space.
func availableMemory() int64 {
	available := procBytes("/proc/meminfo", "MemAvailable", math.MaxInt64)
	available = min(available, cgroupLimit()-procBytes("/proc/self/status", "VmRSS", 0))
	var space unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_AS, &space) == nil && space.Cur < math.MaxInt64/2 {
		// The heap keeps the addresses of what it frees, and uses them again.
		idle := []metrics.Sample{{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		metrics.Read(idle)
		used := procBytes("/proc/self/status", "VmSize", 0) - int64(idle[0].Value.Uint64()+idle[1].Value.Uint64())
		available = min(available, int64(space.Cur)-used-runtimeRoom)
	}
	return max(0, available)
}

// procBytes returns a size that a file of /proc gives in KiB.
func procBytes(file, field string, ifMissing int64) int64 {
	text, _ := os.ReadFile(file) // a missing file has no fields
	match := regexp.MustCompile(field + `:\s*(\d+)`).FindSubmatch(text)
	if match == nil {
		return ifMissing
	}
	n, _ := strconv.ParseInt(string(match[1]), 10, 64) // they are digits
	return n << 10
}
