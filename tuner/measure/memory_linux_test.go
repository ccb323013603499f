package measure

import "testing"

func TestCgroupLimitCountsWhatTheProcessHolds(t *testing.T) {
	read := cgroupLimit
	defer func() { cgroupLimit = read }()
	held := procBytes("/proc/self/status", "VmRSS", 0)
	if held == 0 {
		t.Skip("no /proc")
	}
	cgroupLimit = func() int64 { return held }
	if got := MemoryLimit(); got > held/2 {
		t.Errorf("%d bytes are to spare in a cgroup that the process fills with %d", got, held)
	}
}
