package tuner

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/autotune/autotune/internal/profilestore"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

// A store collects entries and cost models into a bundle and, if it has a path, into the file there.
// What another run has saved meanwhile gives way only to a larger gain.
type store struct {
	path    string
	threads int
	bundle  *profiles.Bundle
	profile *profiles.Profile // this CPU's, in the bundle
	backup  string
	failed  bool // to write the file, which is then left alone

	// notes are the workload's. In the profile they start with notePrefix.
	notes      []string
	notePrefix string

	unsaved []func(*profiles.Profile)
}

func openStore(path string, threads int, w workload.Workload) (*store, error) {
	s := &store{path: path, threads: threads, bundle: new(profiles.Bundle), notes: w.Notes}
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

// entry returns that of a problem, or the zero entry.
func (s *store) entry(p profiles.Problem) profiles.Entry {
	entry, _ := s.profile.Lookup(p, s.threads)
	return entry
}

// model returns the cost model that serves under the thread limit, or nil.
func (s *store) model() *profiles.Model {
	if m, found := s.profile.ModelFor(s.threads); found {
		return &m
	}
	return nil
}

func (s *store) put(e profiles.Entry) {
	seen := s.entry(e.Problem).Measured
	s.unsaved = append(s.unsaved, func(p *profiles.Profile) {
		if now, _ := p.Lookup(e.Problem, s.threads); replaces(e.Measured, seen, now.Measured) {
			p.Put(e)
		}
	})
}

// putModel removes the cost model if m has no costs.
func (s *store) putModel(m profiles.Model) {
	seen, _ := s.profile.ModelFor(s.threads)
	s.unsaved = append(s.unsaved, func(p *profiles.Profile) {
		switch now, _ := p.ModelFor(s.threads); {
		case !replaces(m.Measured, seen.Measured, now.Measured):
		case m.Costs != nil:
			p.PutModel(m)
		default:
			p.Models = slices.DeleteFunc(p.Models, func(m profiles.Model) bool { return m.ThreadLimit == s.threads })
		}
	})
}

// replaces reports whether a result takes the place of what the file has now, where this run had seen another.
func replaces(result, seen, now profiles.Measurement) bool {
	return now.Gain == seen.Gain || result.Gain >= now.Gain
}

// save makes the changes in the file, and in the bundle, which keeps them even if the file cannot.
func (s *store) save() error {
	changes := s.unsaved
	if s.unsaved = nil; changes == nil {
		return nil
	}
	apply := func(b *profiles.Bundle) {
		s.bundle, s.profile = b, b.For(profiles.ThisCPU())
		s.annotate()
		for _, change := range changes {
			change(s.profile)
		}
	}
	if apply(s.bundle); s.path == "" || s.failed {
		return nil
	}
	backup, err := profilestore.Update(s.path, apply)
	s.backup, s.failed = cmp.Or(backup, s.backup), err != nil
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
