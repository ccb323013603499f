package search

import "testing"

// strategyFunc lets a test lead a study itself.
type strategyFunc func(*Study)

func (f strategyFunc) Explore(s *Study) { f(s) }

func line(n int) Space[int] {
	return Space[int]{Axes: []Axis{{Len: n}}, Start: Point{0}, Candidate: func(p Point) (int, bool) { return p[0], true }}
}

func TestTheRaceOverturnsAFlatteredLeader(t *testing.T) {
	flattering := true
	meter := &counter[int]{budget: 1000, cost: func(c int) float64 {
		if flattering && c == 3 {
			return 0.9
		}
		return []float64{1, 0.95, 1.02, 1.05}[c]
	}}
	got := Run(strategyFunc(func(s *Study) {
		Exhaustive{}.Explore(s)
		if flattering = false; s.Best()[0] != 3 {
			t.Fatalf("the study is led by %v", s.Best())
		}
	}), line(4), meter, 1)
	if got != 1 {
		t.Errorf("%d won, want 1", got)
	}
}
