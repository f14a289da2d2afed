package bmc

import (
	"cmp"
	"slices"
	"strings"
)

// suggest words the names that are nearest to an unknown one: those that it is a part of, or a few slips from.
func suggest(unknown string, names []string) string {
	const most = 3
	unknown = strings.ToLower(printable(unknown))
	distances := map[string]int{}
	names = slices.DeleteFunc(names, func(name string) bool {
		lower := strings.ToLower(printable(name))
		distances[name] = editDistance(unknown, lower)
		return distances[name] > max(2, len(unknown)/4) && !strings.Contains(lower, unknown)
	})
	if len(names) == 0 {
		return " ('hostlease-agent bios get' lists the names)"
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(distances[a], distances[b]) })
	return " (did you mean " + printable(strings.Join(names[:min(len(names), most)], " or ")) + "?)"
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
