package engine

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/profilestore"
	"github.com/autotune/autotune/profiles"
)

const profileVariable = "AUTOTUNE_PROFILE"

// Origin says where an engine looked for its profile.
type Origin string

// The origins.
const (
	FromVariable Origin = "AUTOTUNE_PROFILE"
	FromProgram  Origin = "program"
	FromStore    Origin = "store"
	FromNowhere  Origin = "none"
	TurnedOff    Origin = "off" // AUTOTUNE_PROFILE asks for the heuristic alone
)

// A Profile holds the usable entries and cost models of the one that matched, and says where they came
// from. It does not change once an engine has it.
type Profile struct {
	Origin  Origin
	Sources []string
	Match   profiles.Match
	CPU     string
	// Plans counts the entries that have one, and Ranges those of them that serve a range of sizes.
	Plans, Ranges int

	entries index
	models  []CostModel // by rising thread limit
	// smallShapes has those of the small products with a plan, and is nil if there are none.
	smallShapes *shapeSet
	rejected    []string
}

var noProfile = &Profile{Origin: FromNowhere}

// A CostModel is a stored one, ready for use.
type CostModel struct {
	*plans.Model
	Stored profiles.Model
}

// Use is kernels.Engine.Use.
func (e *Engine) Use(b *profiles.Bundle, least profiles.Match) error {
	profile, err := newProfile(b, FromProgram, least)
	return e.use(profile, err, least)
}

// Load is [Engine.Use] for a profile file or folder.
func (e *Engine) Load(path string, least profiles.Match) error {
	bundle, err := profiles.Load(path)
	if err != nil {
		return e.use(nil, err, least)
	}
	profile, err := newProfile(bundle, FromProgram, least)
	return e.use(profile, inProfile(path, err), least)
}

// use puts the program's profile in force, or notes why it could not be opened, unless the operator has spoken.
func (e *Engine) use(profile *Profile, opening error, least profiles.Match) (err error) {
	e.update(func(s *Settings) {
		switch current := s.Profile; {
		case current.Origin == FromVariable || current.Origin == TurnedOff:
			s.Profile, err = current.rejecting("the program's profile: "+profileVariable+" is set"), nil
			if least = max(least, profiles.Similar); current.Origin == FromVariable && current.Match < least {
				err = fmt.Errorf("%s overrides the program's profile, and its match to this CPU is %v, want %v", profileVariable, current.Match, least)
			}
		case opening != nil:
			s.Profile, err = current.rejecting(opening.Error()), opening
		default:
			s.Profile, err = profile, nil
		}
	})
	return err
}

// LoadDefault gives the engine the profile that AUTOTUNE_PROFILE names, or else the one in the user's store.
func (e *Engine) LoadDefault() {
	profile := defaultProfile()
	e.update(func(s *Settings) { s.Profile = profile })
}

func defaultProfile() *Profile {
	path, origin := strings.TrimSpace(os.Getenv(profileVariable)), FromVariable
	if strings.EqualFold(path, "off") {
		return &Profile{Origin: TurnedOff}
	}
	if path == "" {
		path, _ = profilestore.DefaultPath() // a user without a home has no store, which is no fault
		origin = FromStore
	}

	bundle, err := profiles.Load(path)
	if origin == FromStore && errors.Is(err, fs.ErrNotExist) {
		return noProfile
	}
	profile := &Profile{Origin: origin}
	if bundle != nil { // perhaps only the good files of a folder
		if matched, err := newProfile(bundle, origin, profiles.Similar); err == nil {
			profile = matched
		} else {
			profile = profile.rejecting(inProfile(path, err).Error())
		}
	}
	if err != nil {
		profile = profile.rejecting(strings.Split(err.Error(), "\n")...)
	}
	return profile
}

// inProfile names the file or folder in an error, as package profiles does in its own.
func inProfile(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("profile %s: %w", path, err)
}

func newProfile(bundle *profiles.Bundle, origin Origin, least profiles.Match) (*Profile, error) {
	if bundle == nil {
		return nil, errors.New("the bundle is nil")
	}
	cpu := profiles.ThisCPU()
	profile, match := bundle.Match(cpu)
	if match == profiles.NoMatch {
		return nil, fmt.Errorf("no profile matches this CPU, %s", cpu.Name())
	}
	if match < least {
		return nil, fmt.Errorf("no profile matches this CPU, %s, exactly: the nearest is for %s", cpu.Name(), profile.CPU.Name())
	}

	pr := &Profile{Origin: origin, Match: match, CPU: profile.CPU.Name()}
	var illegal, outdated []string // only the first can fail a load
	var entries []profiles.Entry
	for _, e := range profile.Entries {
		if err := usable(e); errors.Is(err, plans.ErrOtherOrder) {
			outdated = append(outdated, describe(e.Source, e.Label(), err))
			continue
		} else if err != nil {
			illegal = append(illegal, describe(e.Source, e.Label(), err))
			continue
		}
		if e.Plan != nil {
			e.Plan = new(*e.Plan)
			pr.countPlan(e)
		}
		entries = append(entries, e)
		pr.addSource(e.Source)
	}
	pr.entries = newIndex(entries)
	for _, m := range profile.Models {
		if err := m.Check(); err != nil {
			illegal = append(illegal, describe(m.Source, m.Label(), err))
			continue
		}
		if names := unknownCosts(m); names != nil {
			outdated = append(outdated, describe(m.Source, m.Label(), fmt.Sprintf("unknown costs %q", names)))
		}
		m.Costs = maps.Clone(m.Costs)
		pr.models = append(pr.models, CostModel{plans.NewModel(&m, plans.Host()), m})
		pr.addSource(m.Source)
	}
	if pr.Plans == 0 && pr.models == nil && len(illegal) > 0 {
		return nil, fmt.Errorf("no plan or cost model can serve here, out of %d: %s", len(illegal), illegal[0])
	}
	slices.SortFunc(pr.models, func(m, n CostModel) int { return m.Stored.ThreadLimit - n.Stored.ThreadLimit })
	slices.Sort(pr.Sources)
	pr.rejected = slices.Concat(illegal, outdated, profile.PassedOver)
	return pr, nil
}

// countPlan takes note of an entry that has a plan.
func (pr *Profile) countPlan(e profiles.Entry) {
	pr.Plans++
	switch p := e.Problem; {
	case !e.Range().Exact():
		pr.Ranges++
	case plans.SkipsDispatch(p):
		pr.smallShapes = cmp.Or(pr.smallShapes, new(shapeSet))
		pr.smallShapes.add(p.M, p.N, p.K)
	}
}

// unknownCosts returns the names of a model's costs for which this release has no term.
func unknownCosts(m profiles.Model) (names []string) {
	for _, name := range slices.Sorted(maps.Keys(m.Costs)) {
		if name == "" || !slices.ContainsFunc(plans.Terms(), func(t plans.Term) bool { return t.Name == name }) {
			names = append(names, name)
		}
	}
	return names
}

func (pr *Profile) addSource(path string) {
	if path != "" && !slices.Contains(pr.Sources, path) {
		pr.Sources = append(pr.Sources, path)
	}
}

// describe says what is wrong with an entry or a cost model, and names its file if it has one.
func describe(source, label string, cause any) string {
	return strings.TrimPrefix(fmt.Sprintf("%s: %s: %v", source, label, cause), ": ")
}

// usable reports why an entry cannot serve on this CPU and build.
func usable(e profiles.Entry) error {
	if err := e.Check(); err != nil || e.Plan == nil {
		return err
	}
	if !IsCallable(e.Problem) || !IsCallable(e.Range().Largest().Problem) {
		return ErrNoSuchCall
	}
	return plans.CheckRange(e.Range(), plans.Host(), *e.Plan)
}

// rejecting returns a copy of pr that lists more reasons.
func (pr *Profile) rejecting(reasons ...string) *Profile {
	const mostKept = 1000 // a program may retry a load for ever
	next := *pr
	next.rejected = slices.Clone(next.rejected)
	for _, reason := range reasons {
		if len(next.rejected) < mostKept && !slices.Contains(next.rejected, reason) {
			next.rejected = append(next.rejected, reason)
		}
	}
	return &next
}
