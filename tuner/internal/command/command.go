// Package command runs a user's command again and again, with a board through which its calls can be tuned.
package command

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/autotune/autotune/internal/trials"
)

const (
	// The output is emptied whenever it passes mostOutput, and an error shows up to shownLines of its last shownBytes.
	mostOutput = 16 << 20
	shownBytes = 4 << 10
	shownLines = 10
)

// A Runner runs one command, one run at a time.
type Runner struct {
	Board *trials.Board

	args, environment []string
	folder            string
	// output is a file and no pipe, so that the program could go on writing if the tuner died.
	output *os.File

	runs int
	// process is nil between runs. exited is closed when it has ended, with exitError at exitTime.
	process             *os.Process
	exited              chan struct{}
	exitError           error
	startTime, exitTime time.Time
}

// New prepares to run a command. A thread limit other than 0 becomes its GOMAXPROCS.
func New(args []string, threadLimit int) (r *Runner, err error) {
	r = &Runner{args: args}
	r.folder, err = os.MkdirTemp("", "autotune-")
	if err != nil {
		return nil, err
	}
	r.folder, err = filepath.Abs(r.folder) // the command may change its directory
	if err == nil {
		r.output, err = os.OpenFile(filepath.Join(r.folder, "output"), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
	}
	if err == nil {
		r.Board, err = trials.Create(r.folder)
	}
	if err != nil {
		return nil, errors.Join(err, r.Close())
	}
	r.environment = append(os.Environ(), trials.Variable+"="+r.folder, "AUTOTUNE_RECORD="+r.recordPath())
	if hasDefaultBuildFolder(args[0]) { // "go run" leaves its program there when it is stopped
		r.environment = append(r.environment, "GOTMPDIR="+r.folder)
	}
	if threadLimit > 0 {
		r.environment = append(r.environment, "GOMAXPROCS="+strconv.Itoa(threadLimit))
	}
	return r, nil
}

// hasDefaultBuildFolder reports whether a program is the go command, and the user has not told it where to build.
func hasDefaultBuildFolder(program string) bool {
	if strings.TrimSuffix(filepath.Base(program), ".exe") != "go" {
		return false
	}
	folder, err := exec.Command(program, "env", "GOTMPDIR").Output()
	return err == nil && strings.TrimSpace(string(folder)) == ""
}

// recordPath names a file that only a release which knows of no board will create.
func (r *Runner) recordPath() string { return filepath.Join(r.folder, "record") }

// Start begins a run, unless one is under way. It returns a channel that is closed when that has ended.
func (r *Runner) Start() (<-chan struct{}, error) {
	if r.process != nil {
		return r.exited, nil
	}
	r.emptyOutput()
	cmd := exec.Command(r.args[0], r.args[1:]...)
	cmd.Env = r.environment
	cmd.Stdout, cmd.Stderr = r.output, r.output
	startGroup(cmd)
	r.startTime = time.Now()
	if err := cmd.Start(); err != nil {
		return nil, fmt.Errorf("cannot run the command: %w", err)
	}
	r.runs++
	r.process, r.exited = cmd.Process, make(chan struct{})
	go func() {
		r.exitError = cmd.Wait()
		r.exitTime = time.Now()
		close(r.exited)
	}()
	return r.exited, nil
}

// Runs returns the number that have been started.
func (r *Runner) Runs() int { return r.runs }

// Finish follows a run that has ended by itself, and stops whatever that has left running. It returns the
// time from the run's last call to its end, and an error if it failed.
func (r *Runner) Finish(patience time.Duration) (idle time.Duration, err error) {
	r.Stop(patience)
	if r.exitError != nil {
		return 0, fmt.Errorf("the command failed in run %d: %w%s", r.runs, r.exitError, r.lastOutput())
	}
	return r.IdleUntil(r.exitTime), nil
}

// IdleUntil returns the time from the latest run's last call to a moment, or 0 if that run has made no call.
func (r *Runner) IdleUntil(moment time.Time) time.Duration {
	lastCall := r.Board.LastEnd()
	if lastCall.Before(r.startTime) {
		return 0
	}
	return max(moment.Sub(lastCall), 0)
}

// Stop asks any run to end, with its children, and kills those that outlast the patience.
func (r *Runner) Stop(patience time.Duration) {
	if r.process == nil {
		return
	}
	stopGroup(r.process, r.exited, patience)
	<-r.exited
	r.process = nil
}

// Running reports whether a run is under way.
func (r *Runner) Running() bool { return r.process != nil }

// OtherRelease returns an error if the command has run a program that could not join the board.
func (r *Runner) OtherRelease() error {
	if stranger := r.Board.Stranger(); stranger != "" {
		return fmt.Errorf("a program links another release of autotune, or sees other features of the CPU: it has %.300q, and this tuner %q",
			stranger, trials.Identity())
	}
	if _, err := os.Stat(r.recordPath()); err == nil {
		return errors.New("a program links an older release of autotune, which cannot be tuned as it runs; upgrade it and build it again")
	}
	return nil
}

// WhyNoCalls explains a board that has had no sample. cutShort says that the last run did not end by itself.
func (r *Runner) WhyNoCalls(cutShort bool) error {
	var cause string
	switch err := r.OtherRelease(); {
	case err != nil:
		return err
	case cutShort || r.runs == 0:
		cause = "the budget ended before the command had multiplied anything that tuning can change; raise --budget, or give a server some load"
	case r.Board.Joined():
		cause = "the program multiplied nothing that tuning can change: it made no call, or only small products and calls with a fixed plan; " +
			"to tune small products, record them with AUTOTUNE_RECORD"
	default:
		cause = "the command multiplied nothing: it started no program that imports the kernels, or did not pass on " + trials.Variable
	}
	return errors.New(cause + r.lastOutput())
}

// TrimOutput keeps a talkative program from filling the disk.
func (r *Runner) TrimOutput() {
	if info, err := r.output.Stat(); err == nil && info.Size() > mostOutput {
		r.emptyOutput()
	}
}

func (r *Runner) emptyOutput() { _ = os.Truncate(r.output.Name(), 0) } // at worst it goes on growing

// lastOutput returns the end of the run's output for an error, with nothing that a terminal would act on.
func (r *Runner) lastOutput() string {
	info, err := r.output.Stat()
	if err != nil {
		return ""
	}
	tail, _ := io.ReadAll(io.NewSectionReader(r.output, max(info.Size()-shownBytes, 0), shownBytes)) // any part of it helps
	lines := strings.FieldsFunc(string(tail), func(c rune) bool { return c == '\n' || c == '\r' })
	if len(lines) == 0 {
		return ""
	}
	shown := []string{"\nIts last output:"}
	for _, line := range lines[max(len(lines)-shownLines, 0):] {
		shown = append(shown, strings.Map(blankControl, line))
	}
	return strings.Join(shown, "\n  ")
}

func blankControl(c rune) rune {
	if unicode.IsControl(c) {
		return ' '
	}
	return c
}

// Close removes the board and the output. No run may be under way.
func (r *Runner) Close() (err error) {
	if r.Board != nil {
		err = r.Board.Close()
	}
	if r.output != nil {
		r.output.Close()
	}
	return errors.Join(err, os.RemoveAll(r.folder))
}
