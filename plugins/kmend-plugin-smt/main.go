// Command kmend-plugin-smt serves some of Kafka Connect's transforms, under
// their class names and with their settings.
package main

import (
	"runtime"
	"runtime/debug"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

const (
	version     = "1.0.0"
	javaPackage = "org.apache.kafka.connect.transforms."
)

// side is payload.Key or payload.Value.
type side func(*sdk.Record) payload.Part

func transform(class, summary string, create func() sdk.Plugin) sdk.Spec {
	return sdk.Spec{Name: javaPackage + class, Version: version, Summary: summary, New: create}
}

// keyAndValue also lets the bare class name, which a shell leaves alone, stand for $Value.
func keyAndValue(class, summary string, create func(side) sdk.Plugin) []sdk.Spec {
	key := transform(class+"$Key", summary+" of the key.", func() sdk.Plugin { return create(payload.Key) })
	value := transform(class+"$Value", summary+" of the value.", func() sdk.Plugin { return create(payload.Value) })
	value.Aliases = []string{javaPackage + class}
	return []sdk.Spec{key, value}
}

func specs() []sdk.Spec {
	all := keyAndValue("MaskField", "Replaces fields", func(s side) sdk.Plugin { return &maskField{side: s} })
	all = append(all, keyAndValue("ReplaceField", "Removes or renames fields", func(s side) sdk.Plugin { return &replaceField{side: s} })...)
	return append(all,
		transform("Filter", "Drops every record that its predicate selects.", func() sdk.Plugin { return new(filter) }),
		transform("InsertHeader", "Appends a header.", func() sdk.Plugin { return new(insertHeader) }),
		transform("DropHeaders", "Removes headers by name.", func() sdk.Plugin { return new(dropHeaders) }),
		transform("RegexRouter", "Renames the topics that match a pattern.", func() sdk.Plugin { return new(regexRouter) }),
		transform("TimestampRouter", "Renames a topic by each record's time.", func() sdk.Plugin {
			return &timestampRouter{TopicFormat: "${topic}-${timestamp}", TimestampFormat: "yyyyMMdd"}
		}),
	)
}

func main() {
	runtime.GOMAXPROCS(1)  // calls never overlap, and waking idle threads costs more than a call's work
	debug.SetGCPercent(50) // records leave little garbage, so a heap of half the usual size costs little time
	sdk.Serve(specs()...)
}
