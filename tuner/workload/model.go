package workload

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/autotune/autotune/profiles"
)

// A matrix is a tensor of a model file that activations are multiplied by.
type matrix struct {
	label  string
	format profiles.Type
	lacked string // the name of the tensor's type, if that is no format
	n, k   int
	// A tensor may stack the matrices of experts or heads. Each row visits some, or all.
	stacked, visited int
	// logits marks a decoder's output matrix, which only the last row of a pass visits.
	logits bool
}

const tiedLabel = "output (tied)"

// A model gathers the tensors of a GGUF or safetensors model.
type model struct {
	*tally
	matrices  []matrix
	experts   map[expertKey]int // indices into matrices
	bytes     float64           // of all the tensors
	attention []attention       // nil if the file does not describe it
}

// An expertKey is what the experts of one layer have in common.
type expertKey struct {
	name string
	matrix
}

func newModel() *model { return &model{tally: newTally(), experts: map[expertKey]int{}} }

// addMatrix adds a tensor, or a stack that every row visits in full.
func (m *model) addMatrix(x matrix) {
	x.visited = x.stacked
	m.matrices = append(m.matrices, x)
}

// addExperts adds a stack of which each row visits some. Those of one name make one stack.
func (m *model) addExperts(name string, x matrix, visited int) {
	key := expertKey{name, x}
	if i, ok := m.experts[key]; ok {
		m.matrices[i].stacked = int(min(int64(m.matrices[i].stacked)+int64(x.stacked), maxSize))
		return
	}
	x.visited = visited
	m.experts[key], m.matrices = len(m.matrices), append(m.matrices, x)
}

func (m *model) notMultiplied(label string) { m.passOver(label, "not used as a plain product") }

// passes gives the products of one pass at each batch size: the batch times each matrix, and attention.
func (m *model) passes(o Options) Workload {
	var distinct []matrix
	copies := map[matrix]int64{}
	for _, x := range m.matrices {
		if copies[x] == 0 {
			distinct = append(distinct, x)
		}
		copies[x]++
		if x.lacked != "" {
			m.passOver(x.label, lackReason(x.lacked))
		}
	}
	for _, pass := range o.passes(1, 128) {
		m.repeats = pass.count
		for _, x := range distinct {
			rows := pass.rows
			if x.logits {
				rows = 1
			}
			// The rows are taken to spread evenly over a stack.
			visits := clampedProduct(rows, min(x.visited, x.stacked))
			busy := min(x.stacked, visits)
			item := weights(x.format, (visits-1)/busy+1, x.n, x.k, x.label).times(int64(busy) * copies[x])
			if x.lacked == "" {
				m.add(item)
				continue
			}
			m.lack(item, x.lacked)
		}
		for _, a := range m.attention {
			a.addTo(m.tally, pass.rows)
		}
	}
	w := m.workload()
	if share := m.unusedShare(); share > mostUnused {
		w.Notes = slices.Insert(w.Notes, 0, fmt.Sprintf("about %.0f%% of the model's bytes give no product", 100*share))
	}
	w.Total, w.usesBatches = "one pass at each batch size, products only", true
	return w
}

// mostUnused is the share of a model's bytes that lookup tables and vectors seldom exceed.
const mostUnused = 0.2

func (m *model) unusedShare() float64 {
	used := 0.0
	for _, x := range m.matrices {
		if values, bytes := x.format.Block(); x.lacked == "" && weights(x.format, 1, x.n, x.k, "").check() == nil {
			used += float64(x.stacked) * float64(x.n) * float64(x.k/values) * float64(bytes)
		}
	}
	return 1 - used/m.bytes
}

// A place says where a file lies, so that the other files of its model can be found.
type place struct {
	folder fs.FS
	name   string
}

// readParts calls read on each of a model's files. It names all that are missing, not only the first.
func (p place) readParts(names []string, read func(i int, r io.Reader) error) error {
	var missing []string
	for i, name := range names {
		f, err := p.folder.Open(path.Clean(name))
		if errors.Is(err, fs.ErrNotExist) {
			missing = append(missing, printable(name))
			continue
		} else if err == nil {
			err = cmp.Or(read(i, f), f.Close())
		}
		if err != nil {
			return fmt.Errorf("%s: %w", printable(name), withoutPath(err))
		}
	}
	if missing != nil {
		return fmt.Errorf("the model has %d files, and its folder lacks %s", len(names), listNames(missing))
	}
	return nil
}

// readText returns the content of another text file in the folder.
func (p place) readText(name string) (string, error) {
	f, err := p.folder.Open(name)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return readText(f)
}

var errTooManyTensors = fmt.Errorf("the model has more than the limit of %d tensors", maxTensors)
