package live

import (
	"time"

	"github.com/autotune/autotune/internal/profilestore"
	"github.com/autotune/autotune/profiles"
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

// A file is where the profile is saved, and how that last went.
type file struct {
	path  string
	tried time.Time
	err   error
}

// save adds all that has been learned to the file, so one save makes up for any that failed.
func (t *Tuner) save() {
	entries := t.Profile().Profiles[0].Entries
	if t.file.path == "" || len(entries) == 0 {
		return
	}
	backup, err := profilestore.Update(t.file.path, func(b *profiles.Bundle) {
		profile := b.For(profiles.ThisCPU())
		for _, e := range entries {
			if stored, _ := profile.Find(e.Range(), e.ThreadLimit); !stored.Measured.Date.After(e.Measured.Date) {
				profile.Replace(e.Range(), e.ThreadLimit, e)
			}
		}
	})
	if backup != "" {
		t.log.Warn("autotune: live tuning found its profile damaged, and moved it aside", "backup", backup)
	}
	if err != nil && t.file.err == nil {
		t.log.Warn("autotune: live tuning cannot save its profile, and will try again", "error", err)
	}
	t.file.tried, t.file.err = time.Now(), err
}
