package profiles

import "strings"

// removedCosts names the terms that the cost model no longer has. Their costs are dropped from models
// of format 1, which would otherwise be reported as having unknown ones.
var removedCosts = []string{
	"foreseen-row-start-l2", "foreseen-row-start-l3", "foreseen-row-start-memory",
	"masked-load", "split-store", "streamed-vector", "under-4-sums", "wake",
}

// format1Field reads what format 1 has in place of the lists of models and notes: a field for each,
// named by the model's thread limit or by a checksum of the note. Format 2 differs in nothing else.
func (p *parser) format1Field(profile *Profile, name string) error {
	switch {
	case strings.HasPrefix(name, "note_"):
		return p.note(profile)
	case !strings.HasPrefix(name, "model_"):
		return unknownField(name)
	}
	if err := p.model(profile); err != nil {
		return err
	}
	for _, cost := range removedCosts {
		delete(profile.Models[len(profile.Models)-1].Costs, cost)
	}
	return nil
}
