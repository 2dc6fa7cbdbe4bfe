// Package pb is the gRPC service that a plugin offers its host, generated from
// plugin.proto by "make generate". Plugin authors never need it.
package pb
