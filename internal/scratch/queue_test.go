package scratch

import (
	"runtime"
	"testing"
)

func TestTryTakeDoesNotJumpTheQueue(t *testing.T) {
	classes[3].waiting.Add(1)
	defer classes[3].waiting.Add(-1)
	if b := TryTake(3, 1); b != nil {
		b.Return()
		t.Error("a worker got a buffer while a caller waits for one")
	}
}

func TestAFullClassGrowsWithGOMAXPROCS(t *testing.T) {
	most := len(classes[3].buffers)
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	classSize()
	runtime.GOMAXPROCS(most)
	lent := 0
	for range most + 1 { // the try that finds it full fails
		if b := TryTake(3, 1); b != nil {
			defer b.Return()
			lent++
		}
	}
	if lent != most {
		t.Errorf("the class lends %d buffers, want %d", lent, most)
	}
}
