package bytescan

import "embed"

// Source is this package's own files, for the copy of the SDK that a new plugin gets.
//
//go:embed *.go *.s
var Source embed.FS
