// Package gguftest writes GGUF files for tests and benchmarks, wrong ones included.
package gguftest

import "encoding/binary"

// LittleEndian lays out numbers, and strings as GGUF does.
func LittleEndian(values ...any) string {
	var data []byte
	for _, value := range values {
		if s, ok := value.(string); ok {
			data, value = binary.LittleEndian.AppendUint64(data, uint64(len(s))), []byte(s)
		}
		data = must(binary.Append(data, binary.LittleEndian, value))
	}
	return string(data)
}

// File returns a header that states these numbers of tensors and keys, and goes on with rest.
func File(tensors, keys uint64, rest ...any) string {
	return "GGUF" + LittleEndian(uint32(3), tensors, keys) + LittleEndian(rest...)
}

// Tensor returns the entry of a tensor at the start of the data.
func Tensor(name string, typ uint32, sizes ...uint64) []byte {
	return []byte(LittleEndian(name, uint32(len(sizes)), sizes, typ, uint64(0)))
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
