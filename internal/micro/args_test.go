package micro

import "testing"

func TestAMissingRoutinePanics(t *testing.T) {
	defer func() {
		if _, plain := recover().(string); !plain {
			t.Error("the zero Routine ran something")
		}
	}()
	Routine(0).Call(new(Args))
}
