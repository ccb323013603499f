package live

// Trying reports whether calls are being served with plans on trial.
func (t *Tuner) Trying() bool { return t.turn.Load() != nil }
