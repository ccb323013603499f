//go:build !linux || !cgo

package main

import "log"

func main() { log.Fatal("peers needs Linux and cgo") }
