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
	"github.com/autotune/autotune/internal/schedule"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/profiles/profilestore"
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

// noProfile is that of an engine that has never looked for one.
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
		current := s.Profile
		switch {
		case current.Origin == FromVariable || current.Origin == TurnedOff:
			s.Profile = current.rejecting("the program's profile: " + profileVariable + " is set")
			err = current.checkOperatorsMatch(max(least, profiles.Similar))
		case opening != nil:
			s.Profile = current.rejecting(opening.Error())
			err = opening
		default:
			s.Profile = profile
			err = nil
		}
	})
	return err
}

// checkOperatorsMatch holds the profile that the operator has named to the match that the program asks of its own.
func (pr *Profile) checkOperatorsMatch(least profiles.Match) error {
	if pr.Origin == FromVariable && pr.Match < least {
		return fmt.Errorf("%s overrides the program's profile, and its match to this CPU is %v, want %v", profileVariable, pr.Match, least)
	}
	return nil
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
		return &Profile{Origin: FromNowhere}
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
	var found faults
	pr.takeEntries(profile.Entries, &found)
	pr.takeModels(profile.Models, &found)
	if pr.Plans == 0 && pr.models == nil && len(found.illegal) > 0 {
		return nil, fmt.Errorf("no plan or cost model can serve here, out of %d: %s", len(found.illegal), found.illegal[0])
	}
	slices.Sort(pr.Sources)
	pr.rejected = slices.Concat(found.illegal, found.outdated, profile.PassedOver)
	return pr, nil
}

// faults says what is wrong with a profile's entries and models. Only those that are illegal can fail a load.
type faults struct{ illegal, outdated []string }

// takeEntries copies those that can serve.
func (pr *Profile) takeEntries(stored []profiles.Entry, found *faults) {
	var entries []profiles.Entry
	for _, e := range stored {
		switch err := usable(e); {
		case errors.Is(err, plans.ErrOtherOrder):
			found.outdated = append(found.outdated, describe(e.Source, e.Label(), err))
			continue
		case err != nil:
			found.illegal = append(found.illegal, describe(e.Source, e.Label(), err))
			continue
		case e.Plan != nil:
			e.Plan = new(*e.Plan)
			pr.countPlan(e)
		}
		entries = append(entries, e)
		pr.addSource(e.Source)
	}
	pr.entries = newIndex(entries)
}

// takeModels copies those that can serve.
func (pr *Profile) takeModels(stored []profiles.Model, found *faults) {
	for _, m := range stored {
		if err := m.Check(); err != nil {
			found.illegal = append(found.illegal, describe(m.Source, m.Label(), err))
			continue
		}
		if names := unknownCosts(m); names != nil {
			found.outdated = append(found.outdated, describe(m.Source, m.Label(), fmt.Sprintf("unknown costs %q", names)))
		}
		m.Costs = maps.Clone(m.Costs)
		pr.models = append(pr.models, CostModel{plans.NewModel(&m, plans.Host()), m})
		pr.addSource(m.Source)
	}
	slices.SortFunc(pr.models, func(m, n CostModel) int { return m.Stored.ThreadLimit - n.Stored.ThreadLimit })
}

// countPlan takes note of an entry that has a plan.
func (pr *Profile) countPlan(e profiles.Entry) {
	pr.Plans++
	switch p := e.Problem; {
	case !e.Range().Exact():
		pr.Ranges++
	case schedule.SkipsDispatch(p):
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
