package alloctest

import "testing"

var kept []byte

func TestARareAllocationSpoilsEveryStretch(t *testing.T) {
	if testing.Short() {
		t.Skip("stretches are short")
	}
	calls := 0
	for range 5 {
		if cleanStretch(func() {
			if calls++; calls%4000 == 0 {
				kept = make([]byte, 100)
			}
		}) {
			t.Fatalf("a stretch missed an allocation of %d bytes", len(kept))
		}
	}
	WantNone(t, "counting", func() { calls++ })
}
