package live

import (
	"time"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/profiles/profilestore"
	"github.com/autotune/autotune/tuner/internal/calls"
)

const saveAgainAfter = time.Minute

// Profile returns what has been learned so far, as entries that are marked as measured under load.
func (t *Tuner) Profile() *profiles.Bundle {
	bundle := new(profiles.Bundle)
	profile := bundle.For(profiles.ThisCPU())
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, o := range t.overrides {
		if o.Entry.Plan != nil {
			o.Entry.Plan = new(*o.Entry.Plan)
		}
		profile.Put(o.Entry)
	}
	return bundle
}

// A file is where the profile is saved, what that still lacks, and how saving last went.
type file struct {
	path    string
	unsaved []calls.Finding
	tried   time.Time
	err     error
}

// add notes findings for the next save.
func (f *file) add(findings ...calls.Finding) {
	if f.path != "" {
		f.unsaved = append(f.unsaved, findings...)
		f.unsaved = f.unsaved[max(len(f.unsaved)-mostOverrides, 0):]
	}
}

// save adds all that the file lacks, so one save makes up for any that failed.
func (t *Tuner) save() {
	if t.file.unsaved == nil {
		return
	}
	backup, err := profilestore.Update(t.file.path, func(b *profiles.Bundle) {
		for _, f := range t.file.unsaved {
			b.For(profiles.ThisCPU()).Replace(f.Range, f.ThreadLimit, f.Entries...)
		}
	})
	if err == nil {
		t.file.unsaved = nil
	}
	if backup != "" {
		t.log.Warn("autotune: live tuning found its profile damaged, and moved it aside", "backup", backup)
	}
	if err != nil && t.file.err == nil {
		t.log.Warn("autotune: live tuning cannot save its profile, and will try again", "error", err)
	}
	t.file.tried, t.file.err = time.Now(), err
}
