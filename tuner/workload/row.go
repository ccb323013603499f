package workload

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/autotune/autotune/profiles"
)

// A row is the text that describes one problem, from a shape list or from flags.
type row [columnCount]string

// set fills a column. Two cells may give the same one only if they agree.
func (r *row) set(c column, text string) error {
	if c == layoutColumn && len(text) == 2 && strings.Trim(text, "NTnt") == "" {
		c = transColumn // some benchmarks call that the layout
	}
	if old := r[c]; old != "" && !strings.EqualFold(old, text) && (c != typeColumn || typeName(old) != typeName(text)) {
		return fmt.Errorf("%v is given twice, as %.40q and %.40q; keep one", c, old, text)
	}
	r[c] = text
	return nil
}

// sizes returns the text of the sizes, and takes any options that follow a shape.
func (r *row) sizes() ([]string, error) {
	switch {
	case r[shapeColumn] == "":
		return []string{r[mColumn], r[nColumn], r[kColumn]}, nil
	case r[mColumn]+r[nColumn]+r[kColumn] != "":
		return nil, errors.New("give either a shape or m, n and k")
	}
	shape, err := r.cutOptions(r[shapeColumn])
	return splitShape(shape), err
}

var firstOption = regexp.MustCompile(`,\s*[A-Za-z]`)

// cutOptions returns the sizes of a shape such as "8x8x8,lda=16,batch=4,shared_b", and takes the rest.
func (r *row) cutOptions(shape string) (sizes string, err error) {
	var at []int
	if strings.ContainsAny(shape, "xX×*") && strings.Contains(shape, ",") {
		at = firstOption.FindStringIndex(shape)
	}
	if at == nil {
		return shape, nil
	}
	for option := range strings.SplitSeq(strings.Trim(shape[at[0]:], ", \t"), ",") {
		name, value, hasValue := strings.Cut(option, "=")
		c := meaningOf(name)
		if !hasValue && (c == sharedAColumn || c == sharedBColumn) {
			value = "true"
		}
		value = strings.TrimSpace(value)
		if c < layoutColumn || c > sharedBColumn || value == "" {
			err = cmp.Or(err, fmt.Errorf("%.40q after a shape; want lda=N, ldb=N, ldc=N, batch=N, shared_a, shared_b or layout=col", option))
		}
		err = cmp.Or(err, r.set(c, value))
	}
	return shape[:at[0]], err
}

func (w *Workload) addRow(r row, sizes []string) error {
	item, err := w.parseRow(r, sizes)
	if err == nil {
		err = item.check()
	}
	w.Items = append(w.Items, item)
	return err
}

// parseRow returns a row's item, which is yet to be checked.
func (w *Workload) parseRow(r row, sizes []string) (Item, error) {
	item, err := parseType(r[typeColumn])
	if err != nil {
		return Item{}, err
	}
	byColumns, ok := columnMajor[bare(r[layoutColumn])]
	if !ok && r[layoutColumn] != "" {
		return Item{}, fmt.Errorf("layout is %.40q, want row or col", r[layoutColumn])
	}
	// A matrix stored by columns is its transpose stored by rows, and Cᵀ = Bᵀ·Aᵀ. So the row's A is
	// the problem's B.
	byColumns = byColumns && !item.Problem.Op.Elementwise()
	a := operandColumns{transAColumn, ldaColumn, sharedAColumn}
	b := operandColumns{transBColumn, ldbColumn, sharedBColumn}
	if byColumns {
		a, b = b, a
	}
	p := &item.Problem
	if err := cmp.Or(setSizes(p, sizes), r.setTrans(p, a, b)); err != nil {
		return Item{}, err
	}
	if byColumns {
		p.M, p.N = p.N, p.M
	}
	item.Count, err = parseWhole("count", cmp.Or(r[countColumn], "1"), maxCount)
	if err != nil {
		return Item{}, err
	}
	item.CacheKnown = r[cacheColumn] != ""
	if item.CacheKnown {
		if err := item.Cache.UnmarshalText([]byte(r[cacheColumn])); err != nil {
			return Item{}, err
		}
	}
	item.Label = printable(r[labelColumn])
	err = cmp.Or(w.setStrides(&item, &r, [3]column{a.stride, b.stride, ldcColumn}), w.setBatch(&item, &r, a, b))
	return item, err
}

// operandColumns are the columns that describe A, or those that describe B.
type operandColumns struct{ trans, stride, shared column }

// setTrans reads the trans cell, or else the transA and transB cells.
func (r *row) setTrans(p *profiles.Problem, a, b operandColumns) (err error) {
	if both := r[transColumn]; strings.TrimSpace(both) != "" {
		letters := strings.ReplaceAll(bare(both), "/", "")
		switch {
		case r[transAColumn]+r[transBColumn] != "":
			return errors.New("give either trans or transA and transB")
		case len(letters) != 2 || strings.Trim(letters, "nt") != "":
			return fmt.Errorf("unknown transposes %.40q (want NN, NT, TN, TT)", both)
		}
		r[transAColumn], r[transBColumn] = letters[:1], letters[1:]
	}
	given := *p
	for i, transposed := range [...]*bool{&given.TransA, &given.TransB} {
		if c := [...]column{a.trans, b.trans}[i]; r[c] != "" {
			*transposed, err = parseTranspose(c, r[c])
			if err != nil {
				return err
			}
		}
	}
	if p.Op != profiles.MatMul && given != *p {
		return fmt.Errorf("%v %v problems are always %s in row-major terms, not %s", p.Type, p.Op, p.Trans(), given.Trans())
	}
	*p = given
	return nil
}

// setStrides reads the strides of A, B and C from these columns, and sets whether they alias.
func (w *Workload) setStrides(item *Item, r *row, columns [3]column) error {
	p := &item.Problem
	for i, c := range columns {
		_, cols := p.Stored(i)
		stride := int64(cols)
		if r[c] != "" {
			var err error
			stride, err = parseWhole(c.String(), r[c], maxSize)
			if err != nil {
				return err
			}
		}
		switch {
		case stride < int64(cols) && columns[0] != ldaColumn:
			return fmt.Errorf("%v is %d, less than the %d elements of a stored column", c, stride, cols)
		case stride < int64(cols):
			return fmt.Errorf("%v is %d, less than the %d elements of a stored row, so the list may be column-major; "+
				"to convert it, swap m with n, transA with transB and lda with ldb, or give it the layout col", c, stride, cols)
		case p.Op.Elementwise() || p.Op == profiles.Weights && i == 1:
			if stride > int64(cols) {
				w.noteOnce("passed over the strides of stored weights and ReLU: they are timed with dense rows")
			}
		case r[c] != "":
			*[...]*int{&item.StrideA, &item.StrideB, &item.StrideC}[i] = int(stride)
		}
	}
	*p = p.WithStrides(item.Shape().Strides)
	return nil
}

// setBatch makes the item a batch. Only dense products have a call for one.
func (w *Workload) setBatch(item *Item, r *row, a, b operandColumns) error {
	batch, badBatch := parseWhole("batch", cmp.Or(r[batchColumn], "1"), maxSize)
	sharedA, badA := parseTruth(a.shared, r[a.shared])
	sharedB, badB := parseTruth(b.shared, r[b.shared])
	if err := cmp.Or(badBatch, badA, badB); err != nil || batch == 1 {
		return err
	}
	switch p := &item.Problem; {
	case p.Op == profiles.MatMul:
		p.Op = profiles.BatchMatMul
		p.Batch = int(batch)
		p.SharedA = sharedA
		p.SharedB = sharedB
	case p.Op.Elementwise():
		p.N = clampedProduct(p.N, int(batch))
	case sharedB:
		p.M = clampedProduct(p.M, int(batch))
		w.noteOnce("a batch that shares stored weights is one product of all its rows")
	default:
		item.Count = min(item.Count, maxCount/batch) * batch
		w.noteOnce("a batch with stored weights counts as that many calls, each with weights of its own; give shared_b if they are the same")
	}
	return nil
}
