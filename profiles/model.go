package profiles

// Model is a cost model: what predicts a plan's time on one CPU, and so chooses the plan of a
// problem that has no entry. It only ranks legal plans, so no value in it can change a result.
type Model struct {
	// ThreadLimit is the most threads that it was fitted and confirmed on.
	ThreadLimit int `json:"thread_limit"`
	// Costs holds, by name, the nanoseconds that one unit of each counted term takes. A term that is
	// missing keeps its default cost.
	Costs map[string]float64 `json:"costs"`
	// CacheBytes is how much a core can keep in each of the three levels of cache, as measured.
	// A level of 0 has the size that the CPU reports.
	CacheBytes [3]int `json:"cache_bytes"`
	// Margin is the model's own error. It departs from the heuristic only where it predicts a gain of
	// more than this, such as 0.02.
	Margin float64 `json:"margin"`
	// Measured is the gain over the heuristic on shapes that it was not fitted on, of which there were Pairs.
	Measured Measurement `json:"measured"`
	// Source is the file that the model was read from. It is not written.
	Source string `json:"-"`
}
