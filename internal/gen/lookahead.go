package main

// burstSteps is micro.BurstSteps.
const burstSteps = 64

// betweenBursts takes the o.k steps of a tile by calls of sum, each of which takes o.k steps. With Args.Upcoming it
// pauses every burstSteps to fetch a few lines: many at once would fill the queue of misses and stall.
func (o outerLoop) betweenBursts(sum func()) {
	burst, short := o.newLabel("burst"), o.newLabel("short")
	o.branch("Upcoming", o.ahead, nil, func() {
		o.place(burst)
		o.addImmediate(o.k, -burstSteps)
		o.storeGPR(o.arg("StepsLeft"), o.k)
		o.loadGPR(o.bRow, o.arg("Upcoming"))
		o.prefetchRegion(mem{base: o.bRow, symbol: "Upcoming_A"}, o.ahead, o.aCol)
		o.prefetchRegion(mem{base: o.bRow, symbol: "Upcoming_B"}, o.ahead, o.aCol)
		o.loadGPR(o.aCol, o.arg("ACol"))
		o.loadGPR(o.bRow, o.arg("BRow"))
		o.loadGPR(o.k, o.arg("StepsLeft"))
		o.step(o.k, 0, negative, short)
		o.clearGPR(o.k)
		o.place(short)
		o.addImmediate(o.k, burstSteps)
	})
	sum()
	o.loadGPR(o.k, o.arg("StepsLeft"))
	o.step(o.k, 0, positive, burst)
}

// prefetchRegion fetches the next lines of a micro.Region.
func (t *tile) prefetchRegion(region mem, next, left gpr) {
	field := func(name string) mem { return mem{base: region.base, symbol: region.symbol + "+Region_" + name} }
	line, sameRow, done := t.newLabel("line"), t.newLabel("sameRow"), t.newLabel("done")
	t.loadGPR(t.k, field("PerBurst"))
	t.jumpIfZero(t.k, done)
	t.loadGPR(next, field("Next"))
	t.loadGPR(left, field("Left"))
	t.place(line)
	t.prefetchFar(mem{base: next})
	t.addImmediate(next, lineBytes)
	t.step(left, -1, positive, sameRow)
	t.loadGPR(left, field("Gap"))
	t.sum(next, next, left, 0)
	t.loadGPR(left, field("Width"))
	t.place(sameRow)
	t.step(t.k, -1, positive, line)
	t.storeGPR(field("Next"), next)
	t.storeGPR(field("Left"), left)
	t.place(done)
}
