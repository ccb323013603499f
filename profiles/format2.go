package profiles

import "strings"

// renamedCosts gives today's name for each term that had another in formats 1 and 2. A term of traffic
// is listed without the level that its name ends in.
var renamedCosts = map[string]string{
	"aliased-walk":      "b-set-conflict",
	"borrow":            "scratch-loan",
	"burst":             "lookahead-burst",
	"burst-line":        "lookahead-line",
	"deep-walk":         "b-stride-miss",
	"fetched-walk":      "b-stride-miss-prefetched",
	"fetched-walk-of-a": "a-stride-miss-prefetched",
	"foreseen-walk":     "b-stride-miss-lookahead",
	"page":              "tlb-miss",
	"result-byte":       "c-byte",
	"result-prefetch":   "c-prefetch",
	"result-row":        "c-row-stream",
	"result-walk":       "c-stride-miss",
	"row-start":         "a-row-start",
	"run":               "assembly-call",
	"set-conflict":      "a-set-conflict",
	"shallow-walk":      "b-row-start",
	"shared-line":       "false-sharing",
	"turn-vector":       "transpose-vector",
	"turned-byte":       "transposed-byte",
	"unfetched-byte":    "unprefetched-byte",
	"unfetched-result":  "c-unprefetched-byte",
	"walk-of-a":         "a-stride-miss",
}

// renameCosts returns the costs of a model of format 1 or 2 under today's names.
func renameCosts(costs map[string]float64) map[string]float64 {
	if costs == nil {
		return nil
	}
	renamed := map[string]float64{}
	for name, cost := range costs {
		stem := name
		for _, level := range []string{"-l2", "-l3", "-memory"} {
			if before, found := strings.CutSuffix(name, level); found {
				stem = before
			}
		}
		if today, found := renamedCosts[stem]; found {
			name = today + name[len(stem):]
		}
		renamed[name] += cost // a file that has both names reads the same in any order
	}
	return renamed
}
