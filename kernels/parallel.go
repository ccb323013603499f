package kernels

// Parallel calls body for each i from 0 to n−1, on the calling goroutine and the workers of engine e, or of
// [Default] if e is nil. It is for a program's own work between products, where goroutines of its own would
// compete with workers that still spin.
//
// No more calls run at once than the engine's thread limit, and they may all run in turn, so none may wait for
// another. body may call the kernels, and Parallel too. If it panics, so does Parallel, once the calls under way
// have ended; others may then never be made.
//
// Parallel allocates nothing, but Go puts a closure that is passed to it on the heap, so make that once.
func Parallel(e *Engine, n int, body func(i int)) { e.orDefault().Parallel(n, body) }
