package main

// vectorTools writes the routines of micro.VectorTools, and returns their part of the table.
func (f *file) vectorTools() string { return "VectorTools{}" }
