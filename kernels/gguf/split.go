package gguf

import (
	"fmt"
	"math"
	"strings"
)

const maxJoinedTensors = 1 << 20

func (h Header) part() (number, count int64) {
	number, _ = h.Metadata["split.no"].(int64)
	count, _ = h.Metadata["split.count"].(int64)
	return number, count
}

// PartNames returns the names of all the model's files in order, given the name of the one that has this header.
func (h Header) PartNames(name string) ([]string, error) {
	number, count := h.part()
	if count <= 1 {
		return []string{name}, nil
	}
	if count > math.MaxUint16 || number < 0 || number >= count {
		return nil, fmt.Errorf("GGUF header: split.no is %d and split.count is %d", number, count)
	}
	ending := func(i int64) string { return fmt.Sprintf("-%05d-of-%05d.gguf", i+1, count) }
	prefix, ok := strings.CutSuffix(name, ending(number))
	if !ok {
		return nil, fmt.Errorf("part %d of a model in %d files; to find the others, its name must end in %s", number+1, count, ending(number))
	}
	var names []string
	for i := range count {
		names = append(names, prefix+ending(i))
	}
	return names, nil
}

// Join returns the metadata of a split model with the tensors of all its parts, given the header of each of the
// [Header.PartNames].
func Join(names []string, parts []Header) (whole Header, err error) {
	for i, part := range parts {
		switch number, count := part.part(); {
		case number != int64(i) || count != int64(len(parts)):
			return Header{}, fmt.Errorf("%s: its header says that it is part %d of %d", names[i], number+1, count)
		case len(whole.Tensors)+len(part.Tensors) > maxJoinedTensors:
			return Header{}, fmt.Errorf("the model has more than the limit of %d tensors", maxJoinedTensors)
		case i == 0:
			whole.Metadata = part.Metadata
		}
		whole.Tensors = append(whole.Tensors, part.Tensors...)
	}
	for _, part := range parts {
		if want, stated := part.Metadata["split.tensors.count"].(int64); stated && want != int64(len(whole.Tensors)) {
			return Header{}, fmt.Errorf("the %d parts hold %d tensors, not %d, so they are not all of one model", len(parts), len(whole.Tensors), want)
		}
	}
	return whole, nil
}
