package tuner

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

// A ledger collects entries into a bundle and, if it has a path, into the file there.
type ledger struct {
	path    string
	threads int
	bundle  *profiles.Bundle
	backup  string
	failed  bool // to write the file, which is then left alone

	// notes are the workload's. In the profile they start with notePrefix.
	notes      []string
	notePrefix string

	unsaved []change
	saved   time.Time
}

// A change replaces the entry that a job started from.
type change struct{ from, to profiles.Entry }

func openLedger(path string, threads int, w workload.Workload) (*ledger, error) {
	l := &ledger{path: path, threads: threads, bundle: new(profiles.Bundle), saved: time.Now()}
	if l.notes = w.Notes; w.Name != "" {
		l.notePrefix = filepath.Base(w.Name) + ": "
	}
	if path != "" {
		if err := profiles.CheckWritable(path); err != nil {
			return nil, err
		}
		// A writable file that does not load is missing, empty or damaged, and Update deals with those.
		if bundle, err := profiles.Load(path); err == nil {
			l.bundle = bundle
		}
	}
	l.bundle.For(profiles.ThisCPU()) // an engine refuses a bundle without one, even if nothing was tuned
	return l, nil
}

// stored returns this CPU's entry for a problem, or the zero entry.
func (l *ledger) stored(p profiles.Problem) profiles.Entry {
	entry, _ := l.bundle.For(profiles.ThisCPU()).Lookup(p, l.threads)
	return entry
}

// put saves a changed plan at once. Entries that only mark a problem as searched wait, because a
// large file takes as long to write as a small problem to tune.
func (l *ledger) put(from, to profiles.Entry) error {
	l.unsaved = append(l.unsaved, change{from, to})
	if samePlan(from.Plan, to.Plan) {
		return nil
	}
	return l.save()
}

// saveBefore saves the entries that wait, if a job of this length would keep them for over a second.
func (l *ledger) saveBefore(job time.Duration) error {
	if time.Since(l.saved)+job < time.Second {
		return nil
	}
	return l.save()
}

// save moves the unsaved changes into the bundle, which keeps them even if the file cannot.
func (l *ledger) save() error {
	changes := l.unsaved
	l.unsaved = nil
	if len(changes) == 0 {
		return nil
	}
	if l.apply(changes, l.bundle); l.path == "" || l.failed {
		return nil
	}
	backup, err := profiles.Update(l.path, func(file *profiles.Bundle) {
		l.apply(changes, file)
		l.bundle = file
	})
	l.backup, l.saved, l.failed = cmp.Or(backup, l.backup), time.Now(), err != nil
	return err
}

// apply makes changes in a bundle. A plan that another run has stored meanwhile gives way only to a
// larger gain. The workload's notes replace those of its last run.
func (l *ledger) apply(changes []change, bundle *profiles.Bundle) {
	profile := bundle.For(profiles.ThisCPU())
	profile.Notes = slices.DeleteFunc(profile.Notes, func(note string) bool {
		return l.notePrefix != "" && strings.HasPrefix(note, l.notePrefix) || slices.Contains(l.notes, note)
	})
	for _, note := range l.notes {
		profile.Notes = append(profile.Notes, l.notePrefix+note)
	}
	for _, c := range changes {
		now, _ := profile.Lookup(c.to.Problem, c.to.ThreadLimit)
		if now.Plan == nil || samePlan(now.Plan, c.from.Plan) || c.to.Measured.Gain > now.Measured.Gain {
			profile.Put(c.to)
		}
	}
}

func samePlan(a, b *profiles.Plan) bool { return a == b || a != nil && b != nil && *a == *b }
