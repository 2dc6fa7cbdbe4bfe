package selection

// Checking the paths of --fields and --skip-fields.

import (
	"slices"
	"strings"

	"github.com/kmend/kmend/host/explain"
)

// narrowing has the paths of --fields and --skip-fields, as sorted comma lists.
type narrowing struct {
	fields, skip string
	lists        []*pathList
}

func (n narrowing) any() bool { return n.lists != nil }

func newNarrowing(spec Spec) (n narrowing, err error) {
	if n.fields, err = n.add("--fields", spec.Fields); err != nil {
		return n, err
	}
	if n.skip, err = n.add("--skip-fields", spec.SkipFields); err != nil {
		return n, err
	}
	for _, path := range slices.Concat(parseFields(n.fields).Paths(), parseFields(n.skip).Paths()) {
		if inner, asShown := strings.CutPrefix(path, "value "); asShown {
			return n, explain.Usagef("a path starts inside the value, so write %q for %q", inner, path)
		}
		if root, _, _ := strings.Cut(path, "."); root == "@key" || root == "@headers" {
			return n, explain.Usagef("only --id-file knows %s; other searches take paths in the value, and --fields leaves out the key and the headers", root)
		}
	}
	for _, path := range parseFields(n.fields).Paths() {
		for _, skipped := range parseFields(n.skip).Paths() {
			if strings.HasPrefix(path+".", skipped+".") {
				return n, explain.Usagef("--skip-fields takes away all of %q, which --fields names; leave it out of one of them", path)
			}
		}
	}
	return n, nil
}

func (n *narrowing) add(flag string, lists []string) (string, error) {
	var paths []string
	for _, list := range lists {
		text, err := normalPath(flag, list)
		if err != nil {
			return "", err
		}
		if text == "" || text == "*" {
			return "", explain.Usagef("%s needs paths in the value, such as note or after.card", flag)
		}
		paths = append(paths, parseFields(text).Paths()...)
	}
	text := strings.Join(Distinct(paths), ",")
	if text != "" {
		list := newPathList(text, nil)
		list.flag = flag
		n.lists = append(n.lists, list)
	}
	return text, nil
}

// Narrowing returns the paths of --fields and of --skip-fields, in order.
func (s *Selector) Narrowing() (fields, skip []string) {
	if s.secrets == nil { // they narrow a search for ids
		return Distinct(s.spec.Fields), Distinct(s.spec.SkipFields)
	}
	return parseFields(s.narrowing.fields).Paths(), parseFields(s.narrowing.skip).Paths()
}
