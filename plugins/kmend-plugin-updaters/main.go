// Command kmend-plugin-updaters serves the plugins that wipe a part of a record
// without reading it. They suit any format.
package main

import "github.com/kmend/kmend/sdk"

const (
	version = "1.0.0"
	// javaPackage holds the classes that kafka-record-updater takes as --updater-class.
	javaPackage = "kafka.tools.recordupdater.updaters."
)

var specs = []sdk.Spec{
	{
		Name: "destroy", Aliases: []string{javaPackage + "DestroyKeyAndValueRecordUpdater"}, Version: version,
		Summary: "Overwrites every byte of the key and the value.",
		New:     func() sdk.Plugin { return &destroy{Blank: defaultBlank, key: true, value: true} },
	},
	{
		Name: "destroy-key", Aliases: []string{"destroy-keys", javaPackage + "DestroyKeyRecordUpdater"}, Version: version,
		Summary: "Overwrites every byte of the key.",
		New:     func() sdk.Plugin { return &destroy{Blank: defaultBlank, key: true} },
	},
	{
		Name: "destroy-value", Aliases: []string{"destroy-values", javaPackage + "DestroyValueRecordUpdater"}, Version: version,
		Summary: "Overwrites every byte of the value.",
		New:     func() sdk.Plugin { return &destroy{Blank: defaultBlank, value: true} },
	},
	{
		Name: "destroy-headers", Version: version,
		Summary: "Overwrites every byte of the headers' values.",
		New:     func() sdk.Plugin { return &destroyHeaders{Blank: defaultBlank} },
	},
	{
		Name: "empty-json", Aliases: []string{javaPackage + "EmptyJsonValueUpdater"}, Version: version,
		Summary: "Replaces the value with an empty JSON object.",
		New:     func() sdk.Plugin { return new(emptyJSON) },
	},
}

func main() { sdk.Serve(specs...) }
