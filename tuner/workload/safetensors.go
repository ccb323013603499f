package workload

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const maxSafetensorsHeader = 100_000_000 // bytes, as the format has it

// isSafetensors reports whether a file starts with a length and then JSON. The format has no magic number.
func isSafetensors(head []byte) bool {
	return len(head) > 8 && head[8] == '{' && binary.LittleEndian.Uint32(head[4:]) == 0
}

// A safetensor is the entry of one tensor. Its shape is outermost first.
type safetensor struct {
	Type  string   `json:"dtype"`
	Shape []uint64 `json:"shape"`
}

func readSafetensorsHeader(r io.Reader) (map[string]safetensor, error) {
	var length uint64
	var data []byte
	err := binary.Read(r, binary.LittleEndian, &length)
	if err == nil && length > maxSafetensorsHeader {
		return nil, fmt.Errorf("safetensors header: its length is %d bytes; the limit is %d", length, maxSafetensorsHeader)
	} else if err == nil {
		data, err = io.ReadAll(io.LimitReader(r, int64(length)))
	}
	var entries map[string]json.RawMessage
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), err == nil && uint64(len(data)) < length:
		err = errors.New("the file is cut short")
	case err == nil:
		err = json.Unmarshal(data, &entries)
	}
	if err != nil {
		return nil, fmt.Errorf("safetensors header: %w", err)
	}
	delete(entries, "__metadata__")
	if len(entries) > maxTensors {
		return nil, errTooManyTensors
	}
	tensors := make(map[string]safetensor, len(entries))
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		var t safetensor
		if json.Unmarshal(entries[name], &t) != nil || t.Type == "" || t.Shape == nil {
			return nil, fmt.Errorf("safetensors header: tensor %.80q needs a dtype and a shape of whole numbers", name)
		}
		tensors[name] = t
	}
	return tensors, nil
}

// A variant such as ".fp16" may follow a shard's number.
var shardEnding = regexp.MustCompile(`-\d+-of-0*([2-9]|[1-9]\d+)(\.[^.]+)?\.safetensors$`)

// indexOfShard reads the index that lists a shard, since each variant has its own. If none does, it reads the one of
// the usual name.
func indexOfShard(at place) (name, text string, err error) {
	names, _ := fs.Glob(at.folder, "*.index*.json") // the pattern is well formed
	for _, name = range names {
		text, err = at.readText(name)
		if strings.Contains(text, strconv.Quote(at.name)) {
			return name, text, err
		}
	}
	name = shardEnding.ReplaceAllString(at.name, ".safetensors.index${2}.json")
	text, err = at.readText(name)
	return name, text, err
}

// readSafetensors reads a model in one file, or all shards given one of them.
func readSafetensors(r io.Reader, at place, o Options) (Workload, error) {
	tensors, err := readSafetensorsHeader(r)
	if err != nil {
		return Workload{}, err
	}
	if !shardEnding.MatchString(at.name) {
		return checkpointOf(tensors, at, true, o)
	}
	name, index, err := indexOfShard(at)
	if errors.Is(err, fs.ErrNotExist) {
		w, err := checkpointOf(tensors, at, false, o)
		w.notef("only this shard's tensors are counted, because its folder lacks %s", name)
		return w, err
	}
	var w Workload
	if err == nil {
		w, err = readIndex(index, at, o)
	}
	if err != nil {
		return Workload{}, fmt.Errorf("%s: %w", name, withoutPath(err))
	}
	return w, nil
}

var jsonObject = regexp.MustCompile(`^\s*\{\s*"[^"]*"\s*:`)

// readIndex reads the shards that an index names.
func readIndex(text string, at place, o Options) (Workload, error) {
	var index struct {
		Shards map[string]string `json:"weight_map"` // by tensor
	}
	switch err := json.Unmarshal([]byte(text), &index); {
	case err != nil:
		return Workload{}, fmt.Errorf("JSON, but no index of safetensors shards: %w", err)
	case len(index.Shards) == 0:
		return Workload{}, errors.New("JSON, but no index of safetensors shards, which has a weight_map; write a shape list as CSV")
	case len(index.Shards) > maxTensors:
		return Workload{}, errTooManyTensors
	}
	shards := slices.Compact(slices.Sorted(maps.Values(index.Shards)))
	tensors := map[string]safetensor{}
	err := at.readParts(shards, func(i int, r io.Reader) error {
		held, err := readSafetensorsHeader(r)
		for name, t := range held {
			if index.Shards[name] == shards[i] {
				tensors[name] = t
			}
		}
		return err
	})
	if err != nil {
		return Workload{}, err
	}
	for _, name := range slices.Sorted(maps.Keys(index.Shards)) {
		if _, ok := tensors[name]; !ok {
			return Workload{}, fmt.Errorf("the index puts %.80q in %s, which does not hold it", name, printable(index.Shards[name]))
		}
	}
	return checkpointOf(tensors, at, true, o)
}
