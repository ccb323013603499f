package engine

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/autotune/autotune/profiles"
)

func product(m, n, k int, count uint64) profiles.Call {
	return newCall(profiles.Problem{M: m, N: n, K: k}, k, n, n, count)
}

func attention(token int) profiles.Call { return product(1, 1+token, 64, 1) }

func callsOf(n int, call func(i int) profiles.Call) []profiles.Call {
	calls := make([]profiles.Call, n)
	for i := range calls {
		calls[i] = call(i)
	}
	return calls
}

// sparseSolver returns different small calls, in no order.
func sparseSolver(n int) []profiles.Call {
	random := rand.New(rand.NewPCG(1, 2))
	return callsOf(n, func(i int) profiles.Call {
		c := product(1+random.IntN(40), 1+i%40, 1+i/40%24, 1)
		c.Problem.Type, c.StrideC = profiles.F64, c.StrideC+i/960
		return c
	})
}

func largeShapes() []profiles.Call {
	return callsOf(20, func(i int) profiles.Call { return product(512+i, 768, 512, uint64(1+i)) })
}

// inTurns spreads the calls out, one of each and then another of each.
func inTurns(calls []profiles.Call) (single []profiles.Call) {
	for turn, more := uint64(0), true; more; turn++ {
		more = false
		for _, c := range calls {
			if turn < c.Count {
				c.Count, more = 1, true
				single = append(single, c)
			}
		}
	}
	return single
}

func shuffled(calls ...[]profiles.Call) []profiles.Call {
	all := slices.Concat(calls...)
	rand.New(rand.NewPCG(3, 4)).Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	return all
}

// totals returns the number of calls and their cost, as docs/workloads.md defines it.
func totals(calls []profiles.Call) (count uint64, cost float64) {
	for _, c := range calls {
		m, n, k := float64(c.Problem.M), float64(c.Problem.N), float64(c.Problem.K)
		count += c.Count
		cost += float64(c.Count) * (1000 + float64(max(c.Problem.Batch, 1))*(2*m*n*k+8*m*k+8*k*n+8*m*n))
	}
	return count, cost
}

// wantCalls checks that the record has each call, with at most lost of its count missing.
func wantCalls(t *testing.T, record profiles.Record, calls []profiles.Call, lost uint64) {
	t.Helper()
	counts := map[profiles.Call]uint64{}
	for _, c := range record.Calls {
		counts[newCall(c.Problem, c.StrideA, c.StrideB, c.StrideC, 0)] = c.Count
	}
	for _, c := range calls {
		if got := counts[newCall(c.Problem, c.StrideA, c.StrideB, c.StrideC, 0)]; got > c.Count || got+lost < c.Count {
			t.Errorf("%v has a count of %d, want %d", c.Problem, got, c.Count)
		}
	}
}

// wantAccounts checks that all that was made is either in the record or reported as dropped.
func wantAccounts(t *testing.T, record profiles.Record, made []profiles.Call) {
	t.Helper()
	count, cost := totals(made)
	keptCount, keptCost := totals(record.Calls)
	if share := 1 - keptCost/cost; keptCount+record.Dropped != count || math.Abs(record.DroppedShare-share) > 1e-9 {
		t.Errorf("dropped %d calls with a share of %v, want %d and %v", record.Dropped, record.DroppedShare, count-keptCount, share)
	}
}

func TestFullRecordKeepsWhatCostsMost(t *testing.T) {
	small, middling, large := sparseSolver(86_000), callsOf(100_000, attention), largeShapes()
	oneOffs := callsOf(50_000, func(i int) profiles.Call { return product(1000+i%250, 1000+i/250, 1000, 1) })
	frequent := []profiles.Call{product(4, 4, 4, 100_000)}
	rivals := callsOf(500, func(i int) profiles.Call { return product(1+i, 4, 4, 200) })
	batches := callsOf(20, func(i int) profiles.Call {
		return newCall(profiles.Problem{M: 4, N: 4, K: 4, Op: profiles.BatchMatMul, Batch: 100_000 + i}, 4, 4, 4, 1)
	})
	for name, c := range map[string]struct {
		made, want []profiles.Call
		lost       uint64
	}{
		"ten thousand all fit":      {small[:10_000], small[:10_000], 0},
		"large after small":         {slices.Concat(small, inTurns(large)), large, 0},
		"large after middling":      {slices.Concat(middling, inTurns(large)), large, 0},
		"large before middling":     {slices.Concat(large, middling), large, 0},
		"large among both":          {shuffled(small, middling, inTurns(large)), large, 0},
		"batches among small":       {shuffled(small, batches), batches, 0},
		"frequent after one-offs":   {slices.Concat(oneOffs, frequent), frequent, 0},
		"frequent among middling":   {shuffled(middling, inTurns([]profiles.Call{product(64, 64, 64, 50_000)})), []profiles.Call{product(64, 64, 64, 50_000)}, 2500},
		"rivals for the same slots": {slices.Concat(oneOffs, inTurns(rivals)), rivals, 20},
	} {
		t.Run(name, func(t *testing.T) {
			path := recordPath(t)
			addCalls(t, mustOpen(t, path), c.made...)
			record := mustReadRecord(t, path)
			wantCalls(t, record, c.want, c.lost)
			wantAccounts(t, record, c.made)
		})
	}
}

func TestFullRecordOfVersionOneTakesLargeShapes(t *testing.T) {
	data := versionOneRecord()
	for slot := range 16384 {
		for i, word := range []uint64{3, 2, 2, 2, 2, 2, uint64(2 + slot), 1} {
			binary.NativeEndian.PutUint64(data[64+64*slot+8*i:], word)
		}
	}
	path := recordPath(t)
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	addCalls(t, mustOpen(t, path), largeShapes()...)
	record := mustReadRecord(t, path)
	wantCalls(t, record, largeShapes(), 0)
	if record.Dropped != 7+20 || record.DroppedShare != 0 {
		t.Errorf("dropped %d calls with a share of %v, want 27 with an unknown one", record.Dropped, record.DroppedShare)
	}
}

// The writers make the same calls at about the same time, so they contend for the slots that they evict.
func TestRecordersRaceToEvict(t *testing.T) {
	const writers = 4
	made, large := shuffled(sparseSolver(50_000), inTurns(largeShapes())), largeShapes()
	path := recordPath(t)
	var wg sync.WaitGroup
	for range writers {
		r := mustOpen(t, path)
		wg.Go(func() { addCalls(t, r, made...) })
	}
	wg.Wait()
	for i := range large {
		large[i].Count *= writers
	}
	record := mustReadRecord(t, path)
	wantCalls(t, record, large, 0)
	wantAccounts(t, record, slices.Repeat(made, writers))
}

// A writer that is killed as it evicts leaves a slot with a generation, no count, and any part of a key.
func TestRecordOutlivesKilledEvictions(t *testing.T) {
	for name, c := range map[string]struct {
		deadOneIn int
		want      []profiles.Call
	}{
		"many slots": {4, largeShapes()},
		"all slots":  {1, nil},
	} {
		data := versionOneRecord()
		binary.NativeEndian.PutUint64(data[16:], 2)
		binary.NativeEndian.PutUint64(data[24:], 0)
		made := largeShapes()
		for slot := range 16384 {
			words := []uint64{1 | uint64(slot/4%2)<<1, 2, 2, 2, 2, 2, uint64(2 + slot), 4095 << 52}
			if slot%c.deadOneIn != 0 {
				words[0], words[7] = 3, words[7]+1
				made = append(made, newCall(profiles.Problem{M: 2, N: 2, K: 2}, 2, 2, 2+slot, 1))
			}
			if _, err := binary.Encode(data[64+64*slot:], binary.NativeEndian, words); err != nil {
				t.Fatal(err)
			}
		}
		t.Run(name, func(t *testing.T) {
			path := recordPath(t)
			if err := os.WriteFile(path, data, 0o600); err != nil {
				t.Fatal(err)
			}
			addCalls(t, mustOpen(t, path), largeShapes()...)
			record := mustReadRecord(t, path)
			wantCalls(t, record, c.want, 0)
			wantAccounts(t, record, made)
		})
	}
}
