// Package source hands the SDK's own files to package scaffold.
package source

import "io/fs"

// Files is set by package sdk.
var Files fs.FS
