package tuner

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/profiles/profilestore"
	"github.com/autotune/autotune/tuner/workload"
)

// A store collects entries and cost models into a bundle and, if it has a path, into the file there.
// What another run has saved meanwhile gives way only to a larger gain.
type store struct {
	path    string
	bundle  *profiles.Bundle
	profile *profiles.Profile // this CPU's, in the bundle
	backup  string
	failed  bool // to write the file at the latest save

	// notes are the workload's. In the profile they start with notePrefix.
	notes      []string
	notePrefix string

	unsaved []func(*profiles.Profile)
}

func openStore(path string, w workload.Workload) (*store, error) {
	s := &store{path: path, bundle: new(profiles.Bundle), notes: w.Notes}
	if w.Name != "" {
		s.notePrefix = filepath.Base(w.Name) + ": "
	}
	if path != "" {
		if err := profilestore.CheckWritable(path); err != nil {
			return nil, err
		}
		// A writable file that does not load is missing, empty or damaged, and Update deals with those.
		if bundle, err := profiles.Load(path); err == nil {
			s.bundle = bundle
		}
	}
	s.profile = s.bundle.For(profiles.ThisCPU())
	return s, nil
}

// entry returns the one that serves a shape under a thread limit, or the zero entry.
func (s *store) entry(shape profiles.Shape, threads int) profiles.Entry {
	entry, _ := s.profile.Lookup(shape, threads)
	return entry
}

// model returns the cost model that serves under a thread limit, or nil.
func (s *store) model(threads int) *profiles.Model {
	if m, found := s.profile.ModelFor(threads); found {
		return &m
	}
	return nil
}

// put stores the entries that came of tuning a range. They give way to a larger gain that another run has saved
// for the same range meanwhile.
func (s *store) put(tuned profiles.Range, threads int, entries ...profiles.Entry) {
	var first profiles.Entry
	if len(entries) > 0 {
		first = entries[0]
	}
	seen, _ := s.profile.Find(first.Range(), threads)
	s.change(func(p *profiles.Profile) {
		if now, _ := p.Find(first.Range(), threads); replaces(first.Measured, seen.Measured, now.Measured) {
			p.Replace(tuned, threads, entries...)
		}
	})
}

// hasOtherPlans reports whether a range overlaps one that has a plan, other than that of an entry.
func (s *store) hasOtherPlans(r profiles.Range, threads int, known profiles.Entry) bool {
	return slices.ContainsFunc(s.profile.Entries, func(e profiles.Entry) bool {
		isRival := e.ThreadLimit == threads && e.Plan != nil && !e.Range().Exact()
		return isRival && e.Range() != known.Range() && e.Range().Overlaps(r)
	})
}

// putModel removes the cost model of m's thread limit if m has no costs.
func (s *store) putModel(m profiles.Model) {
	seen, _ := s.profile.ModelFor(m.ThreadLimit)
	s.change(func(p *profiles.Profile) {
		switch now, _ := p.ModelFor(m.ThreadLimit); {
		case !replaces(m.Measured, seen.Measured, now.Measured):
		case m.Costs != nil:
			p.PutModel(m)
		default:
			p.Models = slices.DeleteFunc(p.Models, func(old profiles.Model) bool { return old.ThreadLimit == m.ThreadLimit })
		}
	})
}

// change edits the bundle now, and the file at the next save.
func (s *store) change(edit func(*profiles.Profile)) {
	edit(s.profile)
	s.unsaved = append(s.unsaved, edit)
}

// replaces reports whether a result takes the place of what the file has now, where this run had seen another.
func replaces(result, seen, now profiles.Measurement) bool {
	return now.Gain == seen.Gain || result.Gain >= now.Gain
}

// save makes the changes in the file. If it cannot, the bundle keeps them, and the next save tries again.
func (s *store) save() error {
	changes := s.unsaved
	if changes == nil {
		return nil
	}
	s.annotate()
	if s.path == "" {
		s.unsaved = nil
		return nil
	}
	backup, err := profilestore.Update(s.path, func(b *profiles.Bundle) {
		s.bundle, s.profile = b, b.For(profiles.ThisCPU())
		s.annotate()
		for _, change := range changes {
			change(s.profile)
		}
	})
	s.backup = cmp.Or(backup, s.backup)
	s.failed = err != nil
	if err == nil {
		s.unsaved = nil
	}
	return err
}

// annotate puts the workload's notes in place of those of its last run.
func (s *store) annotate() {
	s.profile.Notes = slices.DeleteFunc(s.profile.Notes, func(note string) bool {
		return s.notePrefix != "" && strings.HasPrefix(note, s.notePrefix) || slices.Contains(s.notes, note)
	})
	for _, note := range s.notes {
		s.profile.Notes = append(s.profile.Notes, s.notePrefix+note)
	}
}
