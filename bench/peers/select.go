//go:build linux && cgo

package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/tuner/workload"
)

// drawOptions reads the flags that say which shapes to draw.
func (o options) drawOptions() (workload.DrawOptions, error) {
	d := workload.DrawOptions{Seed: o.seed, Count: o.draw, Formats: make([]profiles.Type, len(o.formats))}
	least, most, _ := strings.Cut(o.flops, ":")
	var errLeast, errMost error
	d.MinOps, errLeast = strconv.ParseFloat(strings.TrimSpace(least), 64)
	d.MaxOps, errMost = strconv.ParseFloat(strings.TrimSpace(most), 64)
	ordered := 0 <= d.MinOps && d.MinOps <= d.MaxOps && d.MaxOps > 0 && !math.IsInf(d.MinOps, 0)
	if errLeast != nil || errMost != nil || !ordered {
		return d, fmt.Errorf("--flops is %q, want LEAST:MOST, as in 2e4:4e8", o.flops)
	}
	for i, name := range o.formats {
		if err := d.Formats[i].UnmarshalText([]byte(strings.TrimSpace(name))); err != nil {
			return d, fmt.Errorf("--formats: %w", err)
		}
	}
	return d, nil
}

// items returns those of the workload that the options name or draw.
func (o options) items() ([]workload.Item, error) {
	switch {
	case o.workload != "":
		w, err := workload.Load(o.workload, workload.Options{})
		return w.Items, err
	case o.draw != 0:
		d, err := o.drawOptions()
		if err != nil {
			return nil, err
		}
		w, err := workload.Draw(d)
		return w.Items, err
	}
	return nil, nil
}

// hasPeer says whether some other library multiplies such operands.
func hasPeer(p profiles.Problem) bool {
	return p.Single().Op == profiles.MatMul && !p.HalfB() ||
		p.Op == profiles.Weights && (!p.BF16Input || p.Type == profiles.BF16)
}

// jobs returns the products that the options select.
func (o options) jobs() ([]job, error) {
	items, err := o.items()
	if err != nil {
		return nil, err
	}
	var jobs []job
	for _, item := range items {
		// Stored weights are each library's own copy, out of the reach of eviction.
		if hasPeer(item.Problem) && (!o.cold || item.Problem.Op != profiles.Weights) {
			jobs = append(jobs, job{Problem: item.Problem.Dense(), Cold: o.cold})
		}
	}
	for _, n := range o.complexSizes {
		for _, t := range []profiles.Type{profiles.F32, profiles.F64} {
			jobs = append(jobs, job{profiles.Problem{M: n, N: n, K: n, Type: t}, true, o.cold})
		}
	}
	jobs = slices.DeleteFunc(jobs, func(j job) bool {
		matches := func(text string) bool { return strings.Contains(j.String(), text) }
		return len(o.only) > 0 && !slices.ContainsFunc(o.only, matches)
	})
	if len(jobs) == 0 {
		return nil, errors.New("no product that has a peer is selected")
	}
	return jobs, nil
}

// shapeList returns drawn jobs as a workload file, in the cache state that they are timed in here.
func shapeList(jobs []job) string {
	var list strings.Builder
	list.WriteString("type,m,n,k,trans,cache\n")
	for _, j := range jobs {
		kind := j.Type.String()
		if j.stored() && j.Type == profiles.F32 {
			kind += "+weights"
		}
		fmt.Fprintf(&list, "%s,%d,%d,%d,%s,%v\n", kind, j.M, j.N, j.K, j.Trans(), j.cache())
	}
	return list.String()
}

// chosen returns the selected libraries that can run at least one of the jobs.
func (o options) chosen(jobs []job) []*library {
	return slices.DeleteFunc(slices.Clone(libraries), func(l *library) bool {
		named := slices.ContainsFunc(o.libraries, func(name string) bool { return libraryNamed(name) == l })
		byDefault := len(o.libraries) == 0 && !l.onRequest
		return !named && !byDefault || !slices.ContainsFunc(jobs, l.runs)
	})
}
