package planted

import "slices"

// A place is where in a document the members of interest lie.
type place struct {
	name string
	// selector starts a path to those members as a user writes it, and path as the checker does.
	selector, path string
	wrap           func(object) object
}

var (
	topLevel = place{name: "top-level field", wrap: func(o object) object { return o }}
	nested   = place{name: "nested field", selector: "data.user.", path: "data.user.", wrap: func(o object) object {
		return object{{name: "data", value: object{{name: "kind", value: "user"}, {name: "user", value: optional{object: o}}}}}
	}}
	inList = place{name: "list", selector: "users.*.", path: "users.0.", wrap: func(o object) object {
		return object{{name: "users", value: list{o}}}
	}}
	inString = place{name: "JSON in a string", selector: heldName + ".", path: heldName + ".", wrap: func(o object) object {
		return object{{name: heldName, value: held(o)}}
	}}
)

// document puts ordinary members around the given ones.
func (c *Case) document(offset int, members object) object {
	return slices.Concat(object{{name: "sequence", value: int64(1000 + offset)}}, members, object{{name: "note", value: c.sentence()}})
}
