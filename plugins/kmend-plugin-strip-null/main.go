// Command kmend-plugin-strip-null removes or replaces one character, by default
// the NUL that PostgreSQL refuses, in the strings of a record. It also repairs
// their Unicode.
package main

import (
	"runtime"
	"runtime/debug"

	"github.com/kmend/kmend/sdk"
)

const version = "1.0.0"

var specs = []sdk.Spec{
	{
		Name: "strip-null", Version: version,
		Summary: "Removes or replaces NUL, or another character, in strings at any depth.",
		New:     func() sdk.Plugin { return new(stripNull) },
	},
	{
		Name: "io.github.cyberjar09.strip_unicode_null_transform.StripUnicodeNullTransform", Version: version,
		Aliases: []string{"StripUnicodeNullTransform"},
		Summary: "strip-null with escapes=true, as the Java transform of this name behaves.",
		New:     func() sdk.Plugin { return &stripNull{Escapes: true} },
	},
	{
		Name: "fix-unicode", Version: version,
		Summary: "Replaces lone surrogates and invalid UTF-8 in strings at any depth.",
		New:     func() sdk.Plugin { return &fixUnicode{Replacement: "\ufffd"} },
	},
}

func main() {
	runtime.GOMAXPROCS(1)  // calls never overlap, and waking idle threads costs more than a call's work
	debug.SetGCPercent(50) // records leave little garbage, so a heap of half the usual size costs little time
	sdk.Serve(specs...)
}
