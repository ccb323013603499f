package profiles

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Set changes the parts of the plan that text names, in the words of [Plan.String] with spaces or
// commas between them: "kc=128 pack-a pack-b=off". A kernel's name on its own starts afresh and keeps
// only the threading, so a printed plan reads back whole; "kernel=NAME" changes nothing else.
func (p *Plan) Set(text string) error {
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if err := p.setWord(word); err != nil {
			return fmt.Errorf("%q in a plan: %w", word, err)
		}
	}
	return nil
}

func (p *Plan) setWord(word string) error {
	name, value, valued := strings.Cut(word, "=")
	numbers := map[string]*int{
		"kc": &p.KC, "mc": &p.MC, "nc": &p.NC, "prefetch": &p.Prefetch, "prefetch-a": &p.PrefetchA,
		"threads": &p.Threads, "tasks": &p.Tasks, "across": &p.Across,
	}
	switches := map[string]*bool{
		"pack-a": &p.PackA, "columns-a": &p.ColumnsA, "pack-b": &p.PackB, "swap": &p.Swap, "down": &p.Down,
		"rows-first": &p.RowsFirst, "no-prefetch-c": &p.NoPrefetchC, "lookahead": &p.Lookahead, "share": &p.Share,
	}
	switch {
	case numbers[name] != nil:
		const most = 1 << 24
		least := 1
		if strings.HasPrefix(name, "prefetch") || name == "across" {
			least = 0
		}
		n, err := strconv.Atoi(value)
		if err != nil || n < least || n > most {
			return fmt.Errorf("want a whole number from %d to %d", least, most)
		}
		*numbers[name] = n
	case switches[name] != nil:
		on, ok := map[string]bool{"on": true, "true": true, "off": false, "false": false}[cmp.Or(value, "on")]
		if !ok {
			return errors.New("want on or off")
		}
		*switches[name] = on
	case name == "split":
		return p.Split.UnmarshalText([]byte(value))
	case name == "kernel":
		p.Kernel = value
	case !valued && strings.Contains(name, "-") && !strings.HasPrefix(name, "pack"):
		*p = Plan{Kernel: name, Threads: p.Threads, Split: p.Split, Tasks: p.Tasks}
	default:
		parts := slices.Concat(slices.Sorted(maps.Keys(numbers)), slices.Sorted(maps.Keys(switches)))
		return fmt.Errorf("want a kernel's name, kernel, %s or split", strings.Join(parts, ", "))
	}
	return nil
}
