// Package hostdocument lets package document write a key or value as a document of the plugin protocol, which no plugin needs to.
package hostdocument

// Append takes a payload.Part, and appends its document. Package payload sets it.
var Append func(dst []byte, part any) ([]byte, error)
