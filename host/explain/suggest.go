package explain

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

const (
	maxSuggestions = 3
	// No topic, key or plugin has a longer name; edit distance is quadratic.
	maxNameLength = 512
)

// DidYouMean returns ` (did you mean "x"?)` for the known names nearest to a
// wrong one, or "" if none is near. It is made to follow the name in a message.
func DidYouMean(wrong string, known []string) string {
	if wrong == "" || len(wrong) > maxNameLength {
		return ""
	}
	wrong = strings.ToLower(wrong)
	near := max(2, len(wrong)/3)
	best, names := near+1, []string(nil)
	for _, name := range known {
		lower := strings.ToLower(name)
		distance := levenshtein.ComputeDistance(wrong, lower)
		if distance > near && len(wrong) > 2 && strings.Contains(lower, wrong) {
			distance = near + 1 // a part of a name counts, but less than any typo
		} else if distance > near || distance >= max(len(wrong), len(lower)) {
			continue
		}
		if distance < best {
			best, names = distance, nil
		}
		if distance == best {
			names = append(names, strconv.Quote(name))
		}
	}
	if len(names) == 0 {
		return ""
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return fmt.Sprintf(" (did you mean %s?)", strings.Join(names[:min(len(names), maxSuggestions)], " or "))
}
