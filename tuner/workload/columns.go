package workload

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// A column is one thing that a shape list can say about a problem.
type column int

const (
	unread column = iota
	typeColumn
	mColumn
	nColumn
	kColumn
	shapeColumn
	transColumn
	transAColumn
	transBColumn
	layoutColumn
	ldaColumn
	ldbColumn
	ldcColumn
	batchColumn
	sharedAColumn
	sharedBColumn
	countColumn
	cacheColumn
	labelColumn
	columnCount
)

// headings gives each column's name, and then what else people call it. See [bare] for how they are compared.
var headings = [columnCount][]string{
	typeColumn: {"type", "dtype", "data_type", "precision", "prec", "element_type", "elem_type", "scalar_type",
		"a_type", "b_type", "type_a", "type_b", "in_dtype", "input_dtype", "input_type"},
	mColumn:     {"m", "size_m", "dim_m", "m_size", "m_dim", "gemm_m"},
	nColumn:     {"n", "size_n", "dim_n", "n_size", "n_dim", "gemm_n"},
	kColumn:     {"k", "size_k", "dim_k", "k_size", "k_dim", "gemm_k"},
	shapeColumn: {"shape", "MxNxK", "MNK"},
	transColumn: {"trans", "transpose", "transposes", "transposed", "trans_ab"},
	transAColumn: {"transA", "transpose_a", "transposed_a", "ta", "op_a", "is_trans_a",
		"a_t", "a_trans", "a_transpose", "a_transposed"},
	transBColumn: {"transB", "transpose_b", "transposed_b", "tb", "op_b", "is_trans_b",
		"b_t", "b_trans", "b_transpose", "b_transposed"},
	layoutColumn:  {"layout"},
	ldaColumn:     {"lda", "a_ld"},
	ldbColumn:     {"ldb", "b_ld"},
	ldcColumn:     {"ldc", "c_ld"},
	batchColumn:   {"batch", "B", "batch_count", "batch_size", "batches", "num_batches", "n_batch"},
	sharedAColumn: {"shared_a", "a_shared", "broadcast_a"},
	sharedBColumn: {"shared_b", "b_shared", "broadcast_b"},
	countColumn:   {"count", "calls", "call_count", "num_calls", "n_calls"},
	cacheColumn:   {"cache", "cache_state"},
	labelColumn:   {"label", "source", "name"},
}

func (c column) String() string { return headings[c][0] }

var meanings = func() map[string]column {
	meanings := map[string]column{}
	for c, names := range headings {
		for _, name := range names {
			meanings[bare(name)] = column(c)
		}
	}
	return meanings
}()

func meaningOf(heading string) column { return meanings[bare(heading)] }

// isHeader reports whether a row names the sizes and holds none.
func isHeader(cells []string) bool {
	has := func(c column) bool {
		return slices.ContainsFunc(cells, func(cell string) bool { return meaningOf(cell) == c })
	}
	return !slices.ContainsFunc(cells, startsWithDigit) && (has(mColumn) && has(nColumn) && has(kColumn) || has(shapeColumn))
}

func startsWithDigit(cell string) bool {
	cell = strings.TrimSpace(cell)
	return cell != "" && '0' <= cell[0] && cell[0] <= '9'
}

// A header says what the cells of a table's rows mean.
type header struct {
	headings  []string
	columns   []column
	has       [columnCount]bool
	separator rune
}

func (w *Workload) parseHeader(cells []string, separator rune) header {
	h := header{headings: slices.Clone(cells), separator: separator}
	hasA := slices.ContainsFunc(cells, func(heading string) bool { return bare(heading) == "a" })
	var passedOver []string
	for _, heading := range cells {
		c := meaningOf(heading)
		if c == labelColumn && h.has[c] || hasA && bare(heading) == "b" { // beside A, B is the operand
			c = unread
		}
		heading = printable(heading)
		if c == unread && heading != "" {
			passedOver = append(passedOver, fmt.Sprintf("%.40q", heading))
		}
		h.columns, h.has[c] = append(h.columns, c), true
	}
	if len(passedOver) > 0 {
		var names []string
		for c := unread + 1; c < columnCount; c++ {
			names = append(names, c.String())
		}
		w.noteOnce("passed over " + strings.Join(passedOver, ", ") + ": the columns read are " + strings.Join(names, ", "))
	}
	return h
}

// addCells adds the item in one row of a table. Empty cells at the row's end may be missing.
func (w *Workload) addCells(h header, cells []string, comment string) error {
	if last := len(h.columns) - 1; h.separator == ' ' && h.columns[last] == labelColumn && len(cells) > last {
		cells = append(cells[:last], strings.Join(cells[last:], " "))
	}
	var r row
	for i, cell := range cells {
		var err error
		cell = strings.TrimSpace(cell)
		switch {
		case cell == "":
		case i >= len(h.columns):
			err = fmt.Errorf("%d cells under %d headings; quote any cell that holds %q", len(cells), len(h.columns), h.separator)
		case h.columns[i] == unread:
			err = h.checkUnread(h.headings[i], cell)
		default:
			err = r.set(h.columns[i], h.plain(h.columns[i], cell))
		}
		if err != nil {
			return err
		}
	}
	r[labelColumn] = cmp.Or(r[labelColumn], comment)
	sizes, err := r.sizes()
	if err != nil {
		return err
	}
	return w.addRow(r, sizes)
}

var commaGrouped = regexp.MustCompile(`^[1-9]\d{0,2}(,\d{3})+(\.\d+)?$`)

// plain returns a cell without the commas in a number. Where commas separate cells, the decimal
// mark is a point, so they group digits.
func (h header) plain(c column, cell string) string {
	if h.separator == ',' && c != labelColumn && c != shapeColumn && strings.Contains(cell, ",") && commaGrouped.MatchString(cell) {
		return strings.ReplaceAll(cell, ",", "")
	}
	return cell
}

// checkUnread refuses a type or transposes under an unknown heading, where the default would
// otherwise be timed in their place.
func (h header) checkUnread(heading, cell string) error {
	var want string
	switch {
	case !h.has[typeColumn] && len(cell) > 2 && slices.Contains([]string{"f64", "f16", "bf16"}, typeName(cell)):
		want = "type"
	case !h.has[transColumn] && !h.has[transAColumn] && !h.has[transBColumn] && slices.Contains([]string{"T", "NT", "TN", "TT"}, cell):
		want = "trans, transA or transB"
	default:
		return nil
	}
	return fmt.Errorf("%.40q under the unknown heading %.40q would be passed over; call that column %s, or delete it", cell, heading, want)
}
