package locate

import (
	"math"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

// matchesInside adds the paths of the matches in the JSON that a string holds, and reports whether there were any.
func (f *finder) matchesInside(text string, path []string) bool {
	if len(path) >= maxDepth || !f.secrets.Match([]byte(text)) {
		return false
	}
	// In a string, a path does not skip an envelope, so none must be recognised.
	r := sdk.NewRecord(sdk.Origin{ValueFormat: sdk.FormatJSON})
	r.Value = sdk.Bytes([]byte(text))
	value, _, _ := payload.Value(r).Get("")
	known := len(f.paths)
	switch value.(type) {
	case map[string]any, []any:
		f.matches(value, path)
	}
	return len(f.paths) > known
}

func isNaN(value any) bool {
	number, ok := value.(float64)
	return ok && math.IsNaN(number)
}
