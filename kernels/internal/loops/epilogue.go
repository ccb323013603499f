package loops

import "unsafe"

// begin puts any bias into a block of C, whose first column is jc, before its first sums are added.
func (r *runner) begin(p *product, b *block, jc int) {
	if p.Bias != nil {
		r.move(b.c, Grid{unsafe.Add(p.Bias, jc*r.size), 0, r.size}, b.m, b.n)
	}
}

// finish applies what is fused into a product to a block of C that has all its sums.
func (r *runner) finish(p *product, b *block) {
	for i := 0; p.ReLU && i < b.m; i++ {
		rectify(r.tools, b.c.at(i, 0), b.c.at(i, 0), b.c.at(i, 0), b.n)
	}
}
