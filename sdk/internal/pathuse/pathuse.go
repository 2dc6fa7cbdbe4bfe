// Package pathuse carries, from a plugin's path settings to its host, which of
// the configured paths ever matched. The host warns about the rest; only it can,
// since each plugin process sees just a share of the records. Under strict paths,
// it also carries whether the present record has any of them.
package pathuse

import "reflect"

// Use says how one configured path fared in one process.
type Use struct {
	Path    string
	Matched bool
	Nearest []string // real paths that resemble it, best first, if it never matched
}

// Hook is embedded in a setting's type. It has no exported method, so it adds
// nothing to that type's public API.
type Hook struct{ list *List }

// NewHook returns the hook of a list of paths.
func NewHook(list *List) Hook { return Hook{list} }

func (h Hook) hook() Hook { return h }

// List is one list of paths in a setting.
type List struct {
	// Text is the list as a user writes it.
	Text string
	// Uses returns nothing until the paths have been tried on a record.
	Uses func() []Use
	// SearchValue looks for the paths in the value of an *sdk.Record, and notes the result in
	// Search. This package cannot name that type, as package sdk imports it.
	SearchValue func(record any)

	// Required is set under strict paths. Package payload then fills in Search
	// whenever the plugin uses the list.
	Required bool
	Search   Search
}

// Search is what became of a list on the present record.
type Search struct {
	Result Result
	// For Lacking: the part that was searched, and why that could not be read, if so.
	Part  string
	Cause error
}

// Result is the outcome of a search. If a list is used several times on one record, the greatest counts.
type Result int

// The results.
const (
	Unused Result = iota
	// Exempt means that the data is null, or that the plugin passes the record over.
	Exempt
	Lacking
	Found
)

// Note keeps the outcome of a search, unless an earlier one counts for more.
func (l *List) Note(search Search) {
	if search.Result > l.Search.Result {
		l.Search = search
	}
}

// IsList reports whether a setting's value is itself a list of paths.
func IsList(setting any) bool {
	_, ok := setting.(interface{ hook() Hook })
	return ok
}

// Of returns the report of every list of paths in a setting's value.
func Of(setting any) []Use {
	var uses []Use
	for _, list := range Lists(setting) {
		uses = append(uses, list.Uses()...)
	}
	return uses
}

// Lists returns the lists of paths in a setting's value. Those are the value itself,
// or lie in its items or its exported fields.
func Lists(setting any) []*List {
	if s, ok := setting.(interface{ hook() Hook }); ok {
		if s.hook().list == nil {
			return nil
		}
		return []*List{s.hook().list}
	}
	var lists []*List
	switch v := reflect.ValueOf(setting); v.Kind() {
	case reflect.Slice:
		for i := range v.Len() {
			lists = append(lists, listsIn(v.Index(i))...)
		}
	case reflect.Struct:
		for i := range v.NumField() {
			lists = append(lists, listsIn(v.Field(i))...)
		}
	default:
	}
	return lists
}

func listsIn(v reflect.Value) []*List {
	if !v.CanInterface() || v.Kind() == reflect.Interface || v.Kind() == reflect.Pointer && v.IsNil() {
		return nil
	}
	return Lists(v.Interface())
}
