package workload

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/autotune/autotune/internal/recordfile"
	"github.com/autotune/autotune/kernels/gguf"
	"github.com/autotune/autotune/profiles"
)

// Options size the workloads that leave sizes open. The zero value gives the defaults.
type Options struct {
	// Batches are the numbers of rows that go at once through a GGUF or safetensors model, the
	// decoder of a whisper.cpp model, the gemma suite or the relu suite.
	Batches []int
	// EveryRow gives a model file every number of rows from 1 to 512, unless Batches names some. That suits
	// tuning, which groups them into ranges.
	EveryRow bool
	// Channels is the number of values in each row of the relu suite.
	Channels int
}

func (o Options) check() error {
	switch {
	case len(o.Batches) > maxBatches:
		return fmt.Errorf("%d batch sizes; the limit is %d", len(o.Batches), maxBatches)
	case len(o.Batches) > 0 && slices.Min(o.Batches) < 1:
		return fmt.Errorf("a batch size is %d, want 1 or more", slices.Min(o.Batches))
	case o.Channels < 0:
		return fmt.Errorf("channels is %d, want 1 or more", o.Channels)
	}
	return nil
}

// batchesOr returns the distinct batch sizes, or defaults if none were given.
func (o Options) batchesOr(defaults ...int) []int {
	if len(o.Batches) == 0 {
		return defaults
	}
	return slices.Compact(slices.Sorted(slices.Values(o.Batches)))
}

// mostRows is the largest batch that [Options.EveryRow] covers.
const mostRows = 512

// A pass is one batch of rows going through a model, and how often that happens.
type pass struct {
	rows  int
	count int64
}

// passes returns those of a model file, by default one at each of some batch sizes.
func (o Options) passes(defaults ...int) (passes []pass) {
	if o.EveryRow && len(o.Batches) == 0 {
		for rows := 1; rows <= mostRows; rows++ {
			// Each doubling of the batch size gets about the same number of rows in all.
			passes = append(passes, pass{rows, int64(mostRows * mostRows / (rows * rows))})
		}
		return passes
	}
	for _, rows := range o.batchesOr(defaults...) {
		passes = append(passes, pass{rows, 1})
	}
	return passes
}

// Load returns the built-in suite of that name, or else the workload in the file of that name:
// a shape list, a record file, or a GGUF, safetensors or whisper.cpp model. Of a model in several
// files it takes any one, or the index, and reads them all. The workload has at least one item.
//
// The suites that are drawn take fields, of which any may be empty or missing:
// "drawn:SEED:COUNT:LEAST-MOST" and "drawn-weights:SEED:COUNT:LEAST-MOST:FORMAT,FORMAT". See [Draw].
func Load(name string, o Options) (Workload, error) {
	if err := o.check(); err != nil {
		return Workload{}, err
	}
	load := loadFile
	if _, ok := suites[name]; ok {
		load = loadSuite
	} else if isDraw(name) {
		load = loadDraw
	}
	w, err := load(name, o)
	if err != nil {
		return Workload{}, fmt.Errorf("%s: %w", name, withoutPath(err))
	}
	w.Name = name
	if len(o.Batches) > 0 && !w.usesBatches {
		w.notef("%s has sizes of its own, so the batch sizes are not used", name)
	}
	if o.Channels > 0 && name != reluName {
		w.notef("only the %s suite has channels, so their number is not used", reluName)
	}
	return w, nil
}

// withoutPath returns the cause of a file's error, for a message that names the file itself.
func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return e.Err
	}
	return err
}

func loadSuite(name string, o Options) (Workload, error) {
	w := suites[name](o)
	for _, item := range w.Items {
		if err := item.check(); err != nil {
			return Workload{}, err
		}
	}
	return w, nil
}

func loadFile(name string, o Options) (Workload, error) {
	f, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return Workload{}, fmt.Errorf("%w, nor is it a suite (%s)", fs.ErrNotExist, strings.Join(Suites(), ", "))
	} else if err != nil {
		return Workload{}, err
	}
	defer f.Close()
	return read(f, place{os.DirFS(filepath.Dir(name)), filepath.Base(name)}, o)
}

// read reads any kind of file. It never seeks, so the file may be a pipe.
func read(file io.Reader, at place, o Options) (w Workload, err error) {
	r := bufio.NewReader(file)
	head, err := r.Peek(16)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return Workload{}, err
	case bytes.HasPrefix(head, []byte(gguf.Magic)):
		w, err = readGGUF(r, at, o)
	case bytes.HasPrefix(head, []byte(whisperMagic)):
		w, err = readWhisper(r, o)
	case bytes.HasPrefix(head, []byte(recordfile.Magic)):
		w, err = readRecord(r)
	case isSafetensors(head):
		w, err = readSafetensors(r, at, o)
	default:
		w, err = readListOrIndex(r, at, o)
	}
	if err == nil && len(w.Items) == 0 {
		err = errors.New(strings.Join(append([]string{"no problems to run"}, w.Notes...), "; "))
	}
	return w, err
}

func readListOrIndex(r io.Reader, at place, o Options) (Workload, error) {
	switch text, err := readText(r); {
	case err != nil:
		return Workload{}, err
	case strings.HasPrefix(text, "version https://git-lfs"):
		return Workload{}, errors.New("a Git LFS pointer in place of the file; run git lfs pull")
	case jsonObject.MatchString(text):
		return readIndex(text, at, o)
	default:
		return readList(text)
	}
}

// readRecord gives each recorded shape one item.
func readRecord(r io.Reader) (Workload, error) {
	record, err := profiles.ReadRecord(r)
	if err != nil {
		return Workload{}, err
	}
	if len(record.Calls) == 0 {
		return Workload{}, errors.New("no calls were recorded")
	}
	t := newTally()
	for _, call := range record.Calls {
		item := newItem(call.Problem, "").times(int64(min(call.Count, math.MaxInt64)))
		item.Problem = call.Problem // whether it aliases depends on the recorded strides
		item.StrideA, item.StrideB, item.StrideC = call.StrideA, call.StrideB, call.StrideC
		t.add(item)
	}
	w := t.workload()
	w.Total = "the recorded calls"
	switch {
	case record.DroppedShare > 0:
		w.notef("%d calls are missing, about %.3g%% of the cost of all, because the record file was full", record.Dropped, 100*record.DroppedShare)
	case record.Dropped > 0:
		w.notef("%d calls are missing, because the record file was full", record.Dropped)
	}
	return w, nil
}
