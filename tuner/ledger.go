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
	l.profile() // an engine refuses a bundle without one, even if nothing was tuned
	return l, nil
}

func (l *ledger) profile() *profiles.Profile { return l.bundle.For(profiles.ThisCPU()) }

// storedModel returns the cost model that serves under the thread limit.
func (l *ledger) storedModel() (profiles.Model, bool) { return l.profile().ModelFor(l.threads) }

// replaceModel saves a cost model, or for nil none, in place of the one that the run started from. One that
// another run has stored meanwhile gives way only to a larger gain.
func (l *ledger) replaceModel(from profiles.Model, to *profiles.Model) error {
	return l.write(func(profile *profiles.Profile) {
		now, _ := profile.ModelFor(l.threads)
		switch other := now.ThreadLimit == l.threads && !now.SameCosts(from); {
		case to != nil && (!other || to.Measured.Gain > now.Measured.Gain):
			profile.PutModel(*to)
		case to == nil && !other:
			profile.Models = slices.DeleteFunc(profile.Models, func(m profiles.Model) bool { return m.ThreadLimit == l.threads })
		}
	})
}

// stored returns this CPU's entry for a problem, or the zero entry.
func (l *ledger) stored(p profiles.Problem) profiles.Entry {
	entry, _ := l.profile().Lookup(p, l.threads)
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

// save writes the unsaved changes. A plan that another run has stored meanwhile gives way only to a larger gain.
func (l *ledger) save() error {
	changes := l.unsaved
	l.unsaved = nil
	if len(changes) == 0 {
		return nil
	}
	return l.write(func(profile *profiles.Profile) {
		for _, c := range changes {
			now, _ := profile.Lookup(c.to.Problem, c.to.ThreadLimit)
			if now.Plan == nil || samePlan(now.Plan, c.from.Plan) || c.to.Measured.Gain > now.Measured.Gain {
				profile.Put(c.to)
			}
		}
	})
}

// write edits this CPU's profile in the file, and in the bundle, which keeps the edit even if the file cannot.
func (l *ledger) write(edit func(*profiles.Profile)) error {
	if edit(l.annotate(l.bundle)); l.path == "" || l.failed {
		return nil
	}
	backup, err := profiles.Update(l.path, func(file *profiles.Bundle) {
		edit(l.annotate(file))
		l.bundle = file
	})
	l.backup, l.saved, l.failed = cmp.Or(backup, l.backup), time.Now(), err != nil
	return err
}

// annotate returns this CPU's profile in a bundle, with the workload's notes in place of those of its last run.
func (l *ledger) annotate(bundle *profiles.Bundle) *profiles.Profile {
	profile := bundle.For(profiles.ThisCPU())
	profile.Notes = slices.DeleteFunc(profile.Notes, func(note string) bool {
		return l.notePrefix != "" && strings.HasPrefix(note, l.notePrefix) || slices.Contains(l.notes, note)
	})
	for _, note := range l.notes {
		profile.Notes = append(profile.Notes, l.notePrefix+note)
	}
	return profile
}

func samePlan(a, b *profiles.Plan) bool { return a == b || a != nil && b != nil && *a == *b }
