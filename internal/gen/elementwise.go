package main

import (
	"fmt"
	"strings"
)

// elementTools writes the routines of micro.ElementTools, and returns their part of the table.
func (f *file) elementTools() string {
	var finish strings.Builder
	for _, a := range activations {
		fmt.Fprintf(&finish, "%s: %d,", a.name, f.add("finish_"+a.name, 4, func(g gen) { g.finish(a) }))
	}
	return fmt.Sprintf("ElementTools{Rectify: %d, Finish: [...]Routine{%s}, LargestScaled: %d, Scale: %d, Exponentiate: %d}",
		f.add("rectify", 4, gen.rectify), &finish, f.add("largest_scaled", 4, gen.largestScaled),
		f.add("scale", 4, gen.scale), f.add("exponentiate", 4, gen.exponentiate))
}

func (g gen) rectify() {
	regs, a, b, c := g.newVecs(3), g.argGPR("A"), g.argGPR("B"), g.argGPR("C")
	x, y, zero := regs[0], regs[1], regs[2]
	g.zero(zero)
	g.repeat(g.argGPR("K"), granule, func() {
		for disp := 0; disp < 4*granule; disp += g.vectorBytes {
			g.load(x, mem{base: a, disp: disp})
			g.load(y, mem{base: b, disp: disp})
			g.keepIfPositive(y, x, zero)
			g.store(mem{base: c, disp: disp}, y)
		}
		for _, p := range []gpr{a, b, c} {
			g.addImmediate(p, 4*granule)
		}
	})
}
