// Package audit checks a bundle: whether it fits a machine, whether its plans and cost models still
// gain on this one, and how it differs from another.
package audit

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
)

// Machine is what matching needs of the output of "autotune info --json".
type Machine struct {
	Name    string       `json:"name"`
	CPU     profiles.CPU `json:"cpu"`
	Threads int          `json:"threads"`

	// runs is the CPU less the features that the build cannot use.
	runs profiles.CPU
}

// ThisMachine describes this machine under a thread limit, which for 0 is the process's own.
func ThisMachine(threads int) Machine {
	e := kernels.NewEngine(kernels.Config{Threads: threads})
	defer e.Close()
	return Machine{Name: "this machine", CPU: profiles.ThisCPU(), Threads: e.Threads(), runs: plans.Host()}
}

// ReadMachines reads the *.json files of a folder.
func ReadMachines(folder string) ([]Machine, error) {
	files, err := os.ReadDir(folder)
	if err != nil {
		return nil, err
	}
	var machines []Machine
	for _, f := range files {
		if strings.HasPrefix(f.Name(), ".") || !strings.EqualFold(filepath.Ext(f.Name()), ".json") {
			continue
		}
		path := filepath.Join(folder, f.Name())
		m, err := readMachine(path)
		if err != nil {
			return nil, fmt.Errorf("%s is not the output of 'autotune info --json': %w", path, err)
		}
		machines = append(machines, m)
	}
	if machines == nil {
		return nil, fmt.Errorf("%s holds no *.json files", folder)
	}
	return machines, nil
}

func readMachine(path string) (m Machine, err error) {
	const mostBytes = 1 << 20
	f, err := os.Open(path)
	if err != nil {
		return m, err
	}
	defer f.Close()
	text := transform.NewReader(io.LimitReader(f, mostBytes), unicode.BOMOverride(transform.Nop))
	if err := json.NewDecoder(text).Decode(&m); err != nil {
		return m, err
	}
	if m.CPU.Arch == "" || m.Threads < 1 {
		return m, errors.New(`it has no "cpu" and "threads"`)
	}
	m.Name, m.runs = filepath.Base(path), m.CPU
	return m, nil
}

// Fit says how a bundle suits one machine.
type Fit struct {
	Machine Machine        `json:"machine"`
	Match   profiles.Match `json:"match"`
	// Plans counts the plans that can run, and PlansAtLimit those tuned under the machine's thread limit.
	Plans        int `json:"plans"`
	PlansAtLimit int `json:"plans_at_limit"`
	// Models lists the cost models, and ModelLimit is the thread limit of the one that serves the machine in full, or 0.
	Models     []profiles.Model `json:"models,omitempty"`
	ModelLimit int              `json:"model_thread_limit,omitempty"`
	// LeftOut holds the profile's own notes: what tuning left out of its workloads.
	LeftOut []string `json:"left_out,omitempty"`
	// Failures make the check fail. Notes, such as of an entry that is out of date, do not.
	Failures []string `json:"failures"`
	Notes    []string `json:"notes"`
}

// Check says how the bundle fits a machine, which need not be this one.
func Check(b *profiles.Bundle, m Machine, least profiles.Match) Fit {
	profile, match := b.Match(m.CPU)
	fit := Fit{Machine: m, Match: match}
	if match == profiles.NoMatch {
		fit.Failures = []string{"no profile matches " + m.CPU.Name()}
		return fit
	}
	if match < least {
		fit.Failures = []string{fmt.Sprintf("no profile matches %s exactly: the nearest is for %s", m.CPU.Name(), profile.CPU.Name())}
	}
	model, tunedAtLimit := profile.ModelFor(m.Threads)
	fit.Models, fit.ModelLimit, fit.LeftOut = profile.Models, model.ThreadLimit, profile.Notes
	for _, e := range profile.Entries {
		tunedAtLimit = tunedAtLimit || e.ThreadLimit == m.Threads
		if e.Plan == nil {
			continue
		}
		if err := plans.CheckRange(e.Range(), m.runs, *e.Plan); err != nil {
			fit.Failures = append(fit.Failures, fmt.Sprintf("%s: %s: %v", e.Source, e.Label(), err))
			continue
		}
		fit.Plans++
		if e.ThreadLimit == m.Threads {
			fit.PlansAtLimit++
		}
	}
	for _, reason := range profile.PassedOver {
		fit.Notes = append(fit.Notes, "passed over: "+reason)
	}
	if !tunedAtLimit {
		fit.Notes = append(fit.Notes, fmt.Sprintf("nothing was tuned under thread limit %d, so few plans or none will serve", m.Threads))
	}
	fit.Notes = slices.Concat(fit.Notes, modelNotes(profile, m.Threads), Overlaps(profile), outOfDate(profile))
	return fit
}

// modelNotes says which cost models are out of date, and whether all are for fewer threads.
func modelNotes(p *profiles.Profile, threads int) (notes []string) {
	for i, m := range p.Models {
		if i == len(p.Models)-1 && m.ThreadLimit < threads {
			notes = append(notes, fmt.Sprintf("no cost model reaches thread limit %d, so the heuristic keeps the problems that it gives more threads than %d",
				threads, m.ThreadLimit))
		}
		if m.Measured.Baseline != plans.Digest() {
			notes = append(notes, fmt.Sprintf("the %s, is out of date: %s measured it against another heuristic than today's; tune again",
				m.Label(), strings.TrimSpace("autotune "+m.Measured.Release)))
		}
	}
	return notes
}

// outOfDate names the entries that were measured against another plan than today's heuristic gives.
// It asks the heuristic about the profile's own CPU, since a similar one may get other plans anyway.
func outOfDate(p *profiles.Profile) (notes []string) {
	const mostNamed = 10
	stale, unknown := 0, 0
	for _, e := range p.Entries {
		if e.Measured.Baseline == "" {
			unknown++
		} else if !beatTodaysHeuristic(e, p.CPU) {
			stale++
			if stale <= mostNamed {
				notes = append(notes, fmt.Sprintf("%s is out of date: %s measured it against %s, which the heuristic no longer picks; tune it again",
					e.Label(), strings.TrimSpace("autotune "+e.Measured.Release), e.Measured.Baseline))
			}
		}
	}
	if stale > mostNamed {
		notes = append(notes, fmt.Sprintf("in all, %d of %d entries are out of date", stale, len(p.Entries)))
	}
	if unknown > 0 {
		notes = append(notes, fmt.Sprintf("an earlier release wrote %d of %d entries without what they were measured against, "+
			"so they may be out of date; 'check --measure' times their plans", unknown, len(p.Entries)))
	}
	return notes
}

// beatTodaysHeuristic first makes sure that the baseline can run: a file may hold a problem that no
// kernel takes, for which there is no heuristic.
func beatTodaysHeuristic(e profiles.Entry, cpu profiles.CPU) bool {
	var baseline profiles.Plan
	p := e.Range().Largest().Problem
	return baseline.Set(e.Measured.Baseline) == nil && plans.Check(p, cpu, baseline) == nil &&
		plans.Heuristic(p, cpu, e.ThreadLimit).String() == e.Measured.Baseline
}
