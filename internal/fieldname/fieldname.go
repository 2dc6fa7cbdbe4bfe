// Package fieldname keeps a record's data out of the paths that are suggested to a user, since those are
// printed and logged. A member's name is data where an address, an id or a token is the key of a map.
package fieldname

import (
	"regexp"
	"strings"
	"unicode"
)

// Shown returns * for a name that looks like data, and otherwise the name.
func Shown(name string) string {
	const maxSize, maxDigits = 40, 2
	digits := 0
	for _, r := range name {
		if unicode.IsDigit(r) {
			digits++
		} else if !unicode.IsLetter(r) && !strings.ContainsRune("_-$", r) {
			return "*"
		}
	}
	if len(name) > maxSize || digits > maxDigits {
		return "*"
	}
	return name
}

// A segment of a path is in backquotes if it has a dot.
var segment = regexp.MustCompile("(?:`[^`]*`)+|[^.]+")

// ShownPath applies [Shown] to the parents in a path that a plugin suggests.
// The last name stays, since it was chosen for being like one that the user gave.
func ShownPath(path string) string {
	names := segment.FindAllString(path, -1)
	for i := range max(0, len(names)-1) {
		names[i] = Shown(names[i])
	}
	return strings.Join(names, ".")
}
