package fieldpath

// Resembles reports whether a step's name is the segment's but for the case of ASCII
// letters, underscores, hyphens and spaces, as userId is to user_id.
func (s Segment) Resembles(step Step) bool {
	if step.Index >= 0 {
		return false
	}
	i, j := 0, 0
	for {
		for i < len(s.name) && isSeparator(s.name[i]) {
			i++
		}
		for j < len(step.Name) && isSeparator(step.Name[j]) {
			j++
		}
		if i == len(s.name) || j == len(step.Name) {
			// A name that starts with an underscore, such as Mongo's _id, is a field of its own.
			return i == len(s.name) && j == len(step.Name) && i > 0 && j > 0 && (s.name[0] == '_') == (step.Name[0] == '_')
		}
		if lower(s.name[i]) != lower(step.Name[j]) {
			return false
		}
		i++
		j++
	}
}

func isSeparator(c byte) bool { return c == '_' || c == '-' || c == ' ' }

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}
