// Package pathuse carries, from a plugin's path settings to its host, which of
// the configured paths ever matched. The host warns about the rest; only it can,
// since each plugin process sees just a share of the records.
package pathuse

// Use says how one configured path fared in one process.
type Use struct {
	Path    string
	Matched bool
	Nearest []string // real paths that resemble it, best first, if it never matched
}

// Hook is embedded in a setting's type. It has no exported method, so it adds
// nothing to that type's public API.
type Hook struct {
	uses func() []Use
}

// NewHook returns a hook that reports through uses, which returns nothing until
// the paths have been tried on a record.
func NewHook(uses func() []Use) Hook { return Hook{uses} }

func (h Hook) hook() Hook { return h }

// Of returns the report of a setting whose type embeds a Hook, and nil for any other.
func Of(setting any) []Use {
	if s, ok := setting.(interface{ hook() Hook }); ok && s.hook().uses != nil {
		return s.hook().uses()
	}
	return nil
}
