//go:build linux && cgo

package main

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A process is the parent's handle on a worker. The worker is stopped except while it answers.
type process struct {
	library  *library
	threads  int
	cmd      *exec.Cmd
	requests *gob.Encoder
	replies  *gob.Decoder
}

func startProcess(l *library, threads int, setting string, o options, mem *arena) (*process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	replies, replyEnd, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(self)
	cmd.Env = environment(l, threads, o.profile)
	if setting != ownChoice {
		cmd.Env = append(cmd.Env, setting)
	}
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	cmd.ExtraFiles = []*os.File{mem.file, replyEnd}
	// A stopped worker would never notice that its parent has gone.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	requests, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	err = cmd.Start()
	replyEnd.Close()
	if err != nil {
		return nil, err
	}
	p := &process{l, threads, cmd, gob.NewEncoder(requests), gob.NewDecoder(replies)}
	if _, err := p.ask(setup{o.folders, threads, o.turn}); err != nil {
		p.kill()
		if l.native {
			err = fmt.Errorf("%w (give its folder with --blas or --ggml, or leave it out with --libs)", err)
		}
		return nil, err
	}
	return p, nil
}

// environment returns this process's variables, with the settings of one worker.
func environment(l *library, threads int, profile string) []string {
	// These override OpenBLAS's own choice of kernels and block sizes.
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "OPENBLAS_CORETYPE=") || strings.HasPrefix(v, "OPENBLAS_L2_SIZE=")
	})
	for _, prefix := range []string{"OMP", "OPENBLAS", "BLIS", "MKL"} {
		env = append(env, fmt.Sprintf("%s_NUM_THREADS=%d", prefix, threads))
	}
	if l.native {
		threads = 1 // With a processor to spare, Go's monitor thread keeps waking during a C call.
	}
	if l.name == untuned {
		profile = "off"
	}
	return append(env, "OMP_PROC_BIND=true", "OMP_WAIT_POLICY=active", fmt.Sprint("GOMAXPROCS=", threads),
		"AUTOTUNE_PROFILE="+profile, "AUTOTUNE_RECORD=", workerVariable+"="+l.name)
}

// ask lets the worker run until it has answered a message.
func (p *process) ask(message any) (reply, error) {
	r, err := p.exchange(message)
	if err != nil {
		return r, fmt.Errorf("%s: %w", p.library.name, err)
	}
	return r, nil
}

func (p *process) exchange(message any) (r reply, err error) {
	if err := p.cmd.Process.Signal(syscall.SIGCONT); err != nil {
		return r, err
	}
	if err := p.requests.Encode(message); err != nil {
		return r, err
	}
	if err := p.replies.Decode(&r); err != nil {
		return r, fmt.Errorf("its process died: %w", err)
	}
	if r.Error != "" {
		return r, errors.New(r.Error)
	}
	if err := p.cmd.Process.Signal(syscall.SIGSTOP); err != nil {
		return r, err
	}
	return r, unix.Waitid(unix.P_PID, p.cmd.Process.Pid, nil, unix.WSTOPPED, nil)
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}
