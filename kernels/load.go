package kernels

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/autotune/autotune/internal/plans"
	"github.com/autotune/autotune/internal/profilestore"
	"github.com/autotune/autotune/profiles"
)

const profileVariable = "AUTOTUNE_PROFILE"

// planBook holds the matched profile's usable entries and cost models, and says where they came from.
// It does not change once an engine has it.
type planBook struct {
	entries  map[profiles.Problem][]profiles.Entry // under each thread limit
	models   []costModel                           // by rising thread limit
	origin   Origin
	sources  []string
	match    profiles.Match
	cpu      string
	plans    int
	rejected []string
}

type costModel struct {
	*plans.Model
	stored profiles.Model
}

// loading orders changes of book, each of which starts from the one before. Calls never take it.
var loading sync.Mutex

// Use switches the engine to the profile in b that fits this CPU. It is safe while calls are
// running, and keeps no reference to b.
//
// It fails if the match is worse than least, which is [profiles.Similar] or [profiles.Exact], or if
// the profile has plans or cost models and none can serve here. The engine then keeps the profile that
// it had. Single ones that cannot serve are passed over and listed in [Engine.Status].
//
// On the default engine, and after [Engine.LoadDefault], the operator has the last word: if
// AUTOTUNE_PROFILE is set, b is passed over, and it is that variable's profile that must meet least,
// unless the variable says "off".
func (e *Engine) Use(b *profiles.Bundle, least profiles.Match) error {
	return e.use(func() (*planBook, error) { return newPlanBook(b, FromProgram, least) }, least)
}

// Load is [Engine.Use] for a profile file or folder.
func (e *Engine) Load(path string, least profiles.Match) error {
	return e.use(func() (*planBook, error) {
		bundle, err := profiles.Load(path)
		if err != nil {
			return nil, err
		}
		book, err := newPlanBook(bundle, FromProgram, least)
		return book, inProfile(path, err)
	}, least)
}

func (e *Engine) use(open func() (*planBook, error), least profiles.Match) error {
	loading.Lock()
	defer loading.Unlock()

	current := e.book()
	if current != nil && (current.origin == FromVariable || current.origin == TurnedOff) {
		e.setBook(current.rejecting("the program's profile: " + profileVariable + " is set"))
		if least = max(least, profiles.Similar); current.origin == FromVariable && current.match < least {
			return fmt.Errorf("%s overrides the program's profile, and its match to this CPU is %v, want %v",
				profileVariable, current.match, least)
		}
		return nil
	}

	book, err := open()
	if err != nil {
		book = current.rejecting(err.Error())
	}
	e.setBook(book)
	return err
}

// LoadDefault gives an engine from [NewEngine] the profile that [Default] starts with: the file or
// folder named by AUTOTUNE_PROFILE, none if that says "off", and the user's store if it is unset.
// Whatever goes wrong is listed in [Engine.Status] and logged in one warning through [slog.Default].
func (e *Engine) LoadDefault() {
	book := defaultBook()
	loading.Lock()
	e.setBook(book)
	loading.Unlock()
	if status := e.Status(); len(status.Rejected) > 0 {
		slog.Warn("autotune: a profile was passed over, in whole or in part", "profile", status)
	}
}

func defaultBook() *planBook {
	path, origin := strings.TrimSpace(os.Getenv(profileVariable)), FromVariable
	if strings.EqualFold(path, "off") {
		return &planBook{origin: TurnedOff}
	}
	if path == "" {
		path, _ = profilestore.DefaultPath() // a user without a home has no store, which is no fault
		origin = FromStore
	}

	bundle, err := profiles.Load(path)
	if origin == FromStore && errors.Is(err, fs.ErrNotExist) {
		return new(planBook)
	}
	book := &planBook{origin: origin}
	if bundle != nil { // perhaps only the good files of a folder
		if matched, err := newPlanBook(bundle, origin, profiles.Similar); err == nil {
			book = matched
		} else {
			book = book.rejecting(inProfile(path, err).Error())
		}
	}
	if err != nil {
		book = book.rejecting(strings.Split(err.Error(), "\n")...)
	}
	return book
}

// inProfile names the file or folder in an error, as package profiles does in its own.
func inProfile(path string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("profile %s: %w", path, err)
}

func newPlanBook(bundle *profiles.Bundle, origin Origin, least profiles.Match) (*planBook, error) {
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

	b := &planBook{entries: map[profiles.Problem][]profiles.Entry{}, origin: origin, match: match, cpu: profile.CPU.Name()}
	var illegal []string
	for _, e := range profile.Entries {
		if err := usable(e); err != nil {
			illegal = append(illegal, describe(e.Source, e.Label(), err))
			continue
		}
		if e.Plan != nil {
			e.Plan = new(*e.Plan)
			b.plans++
		}
		b.entries[e.Problem] = append(b.entries[e.Problem], e)
		b.addSource(e.Source)
	}
	var unknown []string
	for _, m := range profile.Models {
		if err := m.Check(); err != nil {
			illegal = append(illegal, describe(m.Source, m.Label(), err))
			continue
		}
		if names := unknownCosts(m); names != nil {
			unknown = append(unknown, describe(m.Source, m.Label(), fmt.Sprintf("unknown costs %q", names)))
		}
		m.Costs = maps.Clone(m.Costs)
		b.models = append(b.models, costModel{plans.NewModel(&m, plans.Host()), m})
		b.addSource(m.Source)
	}
	if b.plans == 0 && b.models == nil && len(illegal) > 0 {
		return nil, fmt.Errorf("no plan or cost model can serve here, out of %d: %s", len(illegal), illegal[0])
	}
	slices.SortFunc(b.models, func(m, n costModel) int { return m.stored.ThreadLimit - n.stored.ThreadLimit })
	slices.Sort(b.sources)
	b.rejected = slices.Concat(illegal, unknown, profile.PassedOver)
	return b, nil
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

func (b *planBook) addSource(path string) {
	if path != "" && !slices.Contains(b.sources, path) {
		b.sources = append(b.sources, path)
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
	if !isCallable(e.Problem) {
		return errNoSuchCall
	}
	return plans.Check(e.Problem, plans.Host(), *e.Plan)
}

// rejecting returns a copy of b, which may be nil, that lists more reasons.
func (b *planBook) rejecting(reasons ...string) *planBook {
	const mostKept = 1000 // a program may retry a load for ever
	var next planBook
	if b != nil {
		next = *b
	}
	next.rejected = slices.Clone(next.rejected)
	for _, reason := range reasons {
		if len(next.rejected) < mostKept && !slices.Contains(next.rejected, reason) {
			next.rejected = append(next.rejected, reason)
		}
	}
	return &next
}
