package main

import (
	"context"
	"fmt"

	"github.com/autotune/autotune/cmd/autotune/internal/audit"
	"github.com/autotune/autotune/cmd/autotune/internal/report"
	"github.com/autotune/autotune/profiles"
	"github.com/autotune/autotune/profiles/profilestore"
)

func runMerge(_ context.Context, c *invocation) error {
	c.details = `Each PATH is a profile, a bundle or a folder of them; their order does not matter.
Where two hold different cost models for one CPU and thread limit, or different plans for one
problem or range there, the later measurement is kept and the conflict is reported on standard error.
Ranges that only overlap are both kept and reported, and the later one serves the shapes that they share.`
	output := c.outputFlag("replace `FILE` with the bundle (default: standard output)")
	if err := c.parse("PATH..."); err != nil {
		return err
	}
	bundles, err := loadBundles(c.flags.Args())
	if err != nil {
		return err
	}
	merged, conflicts := profiles.Merge(bundles...)
	if err := report.PassedOver(c.stderr, conflicts, merged); err != nil {
		return err
	}
	for _, p := range merged.Profiles {
		for _, note := range audit.Overlaps(p) {
			fmt.Fprintf(c.stderr, "overlap on %s: %s\n", p.CPU.Name(), note)
		}
	}
	if *output == "" || *output == "-" {
		data, err := merged.Encode()
		if err == nil {
			_, err = c.stdout.Write(data)
		}
		return err
	}
	backup, err := profilestore.Update(*output, func(b *profiles.Bundle) { *b = *merged })
	if backup != "" {
		fmt.Fprintf(c.stderr, "%s was not a valid profile, and is kept as %s\n", *output, backup)
	}
	return err
}

func loadBundles(paths []string) (bundles []*profiles.Bundle, err error) {
	bundles = make([]*profiles.Bundle, len(paths))
	for i, path := range paths {
		bundles[i], err = profiles.Load(path)
		if err != nil {
			return nil, err
		}
	}
	return bundles, nil
}
