package main

// A cursor addresses several rows that lie a stride apart, and moves along them.
//
// Where the machine can scale an index, one pointer and the stride's multiples 1, 3 and 5 reach
// seven rows. Elsewhere each row has a pointer.
type cursor struct {
	gen
	pointers            []gpr
	stride, three, five gpr
	// offset, if set, is added to every pointer, so that moving on takes one instruction.
	offset gpr
}

// newCursor returns a cursor over n rows whose stride is an argument times 1<<shift.
func (g gen) newCursor(n int, stride string, shift int) *cursor {
	c := &cursor{gen: g}
	for i := 0; i < n; i += c.reach() {
		c.pointers = append(c.pointers, g.newGPR())
	}
	if n > 1 {
		if c.stride = g.argGPR(stride); shift > 0 {
			g.sum(c.stride, "", c.stride, shift)
		}
	}
	if g.indexes() && n > 3 {
		c.three = g.newGPR()
		g.sum(c.three, c.stride, c.stride, 1)
	}
	if g.indexes() && n > 5 {
		c.five = g.newGPR()
		g.sum(c.five, c.stride, c.stride, 2)
	}
	return c
}

func (c *cursor) reach() int {
	if c.indexes() {
		return 7
	}
	return 1
}

// shareOffset makes the cursor quicker to move, if it is only read with no displacement.
func (c *cursor) shareOffset() *cursor {
	if !c.indexes() {
		c.offset = c.newGPR()
	}
	return c
}

// twin returns a cursor with the same strides and pointers of its own.
func (c *cursor) twin() *cursor {
	twin := *c
	twin.pointers = nil
	for range c.pointers {
		twin.pointers = append(twin.pointers, c.newGPR())
	}
	return &twin
}

// firstRows returns the cursor with only the pointers that so many rows need.
func (c *cursor) firstRows(n int) *cursor {
	part := *c
	part.pointers = c.pointers[:min((n-1)/c.reach()+1, len(c.pointers))]
	return &part
}

// start puts the first row at an argument.
func (c *cursor) start(field string) {
	c.loadGPR(c.pointers[0], c.arg(field))
	for i, p := range c.pointers[1:] {
		c.follow(p, c.pointers[i])
	}
	if c.offset != "" {
		c.clearGPR(c.offset)
	}
}

// follow points p at the first row that the pointer before it does not reach.
func (c *cursor) follow(p, before gpr) {
	c.sum(p, before, c.stride, 0)
	if c.indexes() {
		c.sum(p, p, c.three, 1)
	}
}

// startAhead puts the first row Args.Ahead bytes after an argument.
func (c *cursor) startAhead(field string, temp gpr) {
	c.start(field)
	c.loadGPR(temp, c.arg("Ahead"))
	c.moveBy(temp)
}

func (c *cursor) at(row, disp int) mem {
	m := mem{base: c.pointers[row/c.reach()], disp: disp}
	m.index = []gpr{c.offset, c.stride, c.stride, c.three, c.stride, c.five, c.three}[row%c.reach()]
	m.scale = []int{1, 1, 2, 1, 4, 1, 2}[row%c.reach()]
	return m
}

func (c *cursor) move(bytes int) {
	if c.offset != "" {
		c.addImmediate(c.offset, bytes)
		return
	}
	for _, p := range c.pointers {
		c.addImmediate(p, bytes)
	}
}

func (c *cursor) moveBy(bytes gpr) {
	if c.offset != "" {
		c.sum(c.offset, c.offset, bytes, 0)
		return
	}
	for _, p := range c.pointers {
		c.sum(p, p, bytes, 0)
	}
}
