package micro

// VectorTools are the routines of a matrix and a vector.
type VectorTools struct{}
