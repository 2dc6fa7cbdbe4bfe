// Command kmend-plugin-redact masks secrets in a record, and changes no length.
package main

import "github.com/kmend/kmend/sdk"

var spec = sdk.Spec{
	Name: "redact", Version: "1.0.0",
	Summary: "Masks secrets, also escaped or in base64, in key, value and headers.",
	New:     func() sdk.Plugin { return &redact{Blank: '*'} },
}

func main() { sdk.Serve(spec) }
