package live

// Trying reports whether any plan is on trial.
func (t *Tuner) Trying() bool { return len(t.board.Orders().Trials) > 0 }
