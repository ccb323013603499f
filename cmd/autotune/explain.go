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
matched, and whatever was passed over.`
	source := c.workloadFlags()
	threads := c.threadsFlag()
	profile := c.profileFlag()
	asJSON := c.jsonFlag()
	if err := c.parse(); err != nil {
		return err
	}
	shapes, err := c.shapesToExplain(ctx, source)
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
	for _, shape := range shapes {
		calls = append(calls, report.Call{Problem: shape.Problem.String(), Strides: shape.Strides, Explanation: engine.ExplainShape(shape)})
	}
	status := engine.Status()
	if profile.path != "" {
		status.Origin = "--profile"
	}
	switch {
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

// shapesToExplain returns those that the flags name. One may be too large to run.
func (c *invocation) shapesToExplain(ctx context.Context, f *workloadFlags) (shapes []profiles.Shape, err error) {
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
		shapes = append(shapes, shape)
	}
	switch {
	case shapes != nil:
		return shapes, nil
	case f.name == "":
		return nil, usagef("missing --shape or --workload")
	}
	w, err := f.load(ctx)
	for _, note := range w.Notes {
		fmt.Fprintln(c.stderr, note)
	}
	seen := map[profiles.Shape]bool{}
	for _, item := range w.Items {
		if shape := item.Shape(); !seen[shape] {
			seen[shape] = true
			shapes = append(shapes, shape)
		}
	}
	return shapes, err
}
