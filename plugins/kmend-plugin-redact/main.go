// Command kmend-plugin-redact masks secrets in a record, and changes no length.
package main

import (
	"runtime"

	"github.com/kmend/kmend/sdk"
)

var spec = sdk.Spec{
	Name: "redact", Version: "1.0.0",
	Summary: "Masks secrets, also escaped or in base64, in key, value and headers.",
	New:     func() sdk.Plugin { return &redact{Blank: '*'} },
}

var eraseSpec = sdk.Spec{
	Name: "erase", Version: "1.0.0",
	Summary: "Blanks fields at the same type and size, so that consumers still decode the record.",
	New:     func() sdk.Plugin { return new(erase) },
}

func main() {
	runtime.GOMAXPROCS(1) // calls never overlap, and waking idle threads costs more than a call's work
	sdk.Serve(spec, eraseSpec)
}
