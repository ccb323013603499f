package main

import (
	"context"
	"fmt"

	"github.com/autotune/autotune/cmd/autotune/internal/report"
	"github.com/autotune/autotune/kernels"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

func runExplain(ctx context.Context, c *invocation) error {
	c.details = `It runs nothing, and shows what a program with this environment would get: the plan and where it
comes from, its predicted time with the parts and the runner-up, the profile's file and how it
matched, and whatever was passed over. A workload of more than a few problems is grouped by range,
from the one that should take the most time.`
	source := c.workloadFlags()
	threads := c.threadsFlag()
	profile := c.profileFlag()
	asJSON := c.jsonFlag()
	if err := c.parse(); err != nil {
		return err
	}
	items, err := c.itemsToExplain(ctx, source)
	if err != nil {
		return err
	}
	c.noteThreads(*threads)
	engine := kernels.NewEngine(kernels.Config{Threads: *threads})
	defer engine.Close()
	if err := profile.load(engine); err != nil {
		return err
	}
	var calls []report.Call
	for _, item := range items {
		shape := item.Shape()
		calls = append(calls, report.Call{Problem: shape.Problem.String(), Strides: shape.Strides, Explanation: engine.ExplainShape(shape)})
	}
	status := engine.Status()
	if profile.path != "" {
		status.Origin = "--profile"
	}
	const mostInFull = 4
	switch {
	case !*asJSON && source.name != "" && len(items) > mostInFull:
		return report.WorkloadExplanation(c.stdout, items, calls, status)
	case !*asJSON:
		return report.Explanation(c.stdout, calls, status)
	case len(source.problem.shapes) == 1:
		return report.JSON(c.stdout, struct {
			report.Call
			Profile kernels.Status `json:"profile"`
		}{calls[0], status})
	}
	return report.JSON(c.stdout, struct {
		Problems []report.Call  `json:"problems"`
		Profile  kernels.Status `json:"profile"`
	}{calls, status})
}

// itemsToExplain returns one for each shape that the flags name. One may be too large to run.
func (c *invocation) itemsToExplain(ctx context.Context, f *workloadFlags) (items []workload.Item, err error) {
	if err := f.check(); err != nil {
		return nil, err
	}
	for _, text := range f.problem.shapes {
		shape, err := workload.ParseShape(text, f.problem.typ, f.problem.trans)
		if err != nil {
			return nil, usageError{err}
		}
		if f.problem.fastMath {
			shape.Problem = shape.Problem.WithFastMath()
		}
		items = append(items, workload.Item{Problem: shape.Problem, StrideA: shape.Strides[0], StrideB: shape.Strides[1], StrideC: shape.Strides[2]})
	}
	switch {
	case items != nil:
		return items, nil
	case f.name == "":
		return nil, usagef("missing --shape or --workload")
	}
	w, err := f.load(ctx)
	for _, note := range w.Notes {
		fmt.Fprintln(c.stderr, note)
	}
	placeOf := map[profiles.Shape]int{}
	for _, item := range w.Items {
		if place, seen := placeOf[item.Shape()]; seen {
			items[place].Count += item.Count
			continue
		}
		placeOf[item.Shape()] = len(items)
		items = append(items, item)
	}
	return items, err
}
