package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
)

// formatFlags say how keys and values are read, the same way for every command.
type formatFlags struct {
	configFile, commandConfig string
	properties                []string
	registry, schemaDir       string
}

func (f *formatFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Func("config", "a `file` as Kafka Connect writes it, with converters and a chain: connector JSON or properties", once(&f.configFile))
	flags.StringArrayVar(&f.properties, "property", nil, "any `KEY=VALUE` of that file, which it overrides; repeatable")
	flags.Func("command-config", "a `file` of Java client properties, for TLS, SASL and the registry's credentials", once(&f.commandConfig))
	flags.Func("schema-registry", "the `URL` of a Schema Registry, or a comma list", once(&f.registry))
	flags.Func("schema-dir", "a `folder` of schemas: <id>.avsc, <id>.proto or <id>.json", once(&f.schemaDir))
}

// once refuses what would leave a file out unnoticed, such as an unset shell variable.
func once(into *string) func(string) error {
	return func(value string) error {
		switch {
		case strings.TrimSpace(value) == "":
			return errors.New("it is empty")
		case *into != "":
			return errors.New("it is given twice; give one that has everything")
		}
		*into = value
		return nil
	}
}

// options reads the files, if any, and lays the flags over them.
func (f *formatFlags) options(a *app) (o host.Options, err error) {
	o = host.Options{Config: host.Config{}, SchemaRegistry: f.registry, SchemaDir: f.schemaDir, Logger: a.log}
	if f.configFile != "" {
		if o.Config, err = host.ReadConfig(f.configFile); err != nil {
			return o, err
		}
	}
	if f.commandConfig != "" {
		if o.Client, err = host.ReadConfig(f.commandConfig); err != nil {
			return o, err
		}
	}
	return o, eachPair("--property", f.properties, o.Config.Set)
}
