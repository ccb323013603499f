package engine

import (
	"log/slog"
	"os"
	"sync"

	"github.com/autotune/autotune/profiles"
)

var (
	// callRecorder counts calls in the file that AUTOTUNE_RECORD names. It is open until the program ends.
	callRecorder  = recorderFor(os.Getenv("AUTOTUNE_RECORD"))
	recording     = callRecorder != nil
	recordWarning sync.Once
)

func recorderFor(path string) *Recorder {
	// A tuner names a record only to notice a release that cannot be tuned.
	if path == "" || tunerBoard != nil {
		return nil
	}
	r, err := OpenRecorder(path)
	if err != nil {
		warnNotRecording(err)
	}
	return r
}

// records reports whether calls are recorded. An engine with a forced plan is an experiment, such as the
// tuner's, and not the program's work.
func (s *Settings) records() bool { return recording && s.Forced == nil }

// record counts one call. Call it only if recording is set.
func record(p profiles.Problem, s *Signature) {
	if err := callRecorder.Add(p, s.A.Pitch(), s.B.Pitch(), s.C.Pitch()); err != nil {
		warnNotRecording(err)
	}
}

func warnNotRecording(err error) {
	recordWarning.Do(func() { slog.Warn("autotune: AUTOTUNE_RECORD is set, but calls are not recorded", "error", err) })
}
