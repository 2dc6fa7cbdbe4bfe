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

// convertersHelp is the help of --config for a command that runs no chain.
const convertersHelp = "read converters from this Kafka Connect `file`, in JSON or properties"

func (f *formatFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.Var(onceValue{&f.configFile}, "config", "read converters and a chain of plugins from this Kafka Connect `file`, in JSON or properties")
	flags.StringArrayVar(&f.properties, "property", nil, "set a key of the configuration as `KEY=VALUE`, overriding --config; repeatable")
	flags.Var(onceValue{&f.commandConfig}, "command-config", "read TLS, SASL and the schema registry's credentials from this `file` of Java client properties")
	flags.Var(onceValue{&f.registry}, "schema-registry", "fetch schemas from the registry at this `URL`, or from a comma list of its URLs")
	flags.Var(onceValue{&f.schemaDir}, "schema-dir", "read schemas from this `folder`, as <id>.avsc, <id>.proto or <id>.json")
}

// registerLogin is in place of register, for a command that reads no record.
func (f *formatFlags) registerLogin(cmd *cobra.Command) {
	cmd.Flags().Var(onceValue{&f.commandConfig}, "command-config", "read TLS and SASL settings from this `file` of Java client properties")
}

// onceValue is a flag that refuses what would leave a file out unnoticed, such as an unset shell variable.
type onceValue struct{ into *string }

func (v onceValue) String() string { return *v.into }
func (onceValue) Type() string     { return "string" }

func (v onceValue) Set(value string) error {
	switch {
	case strings.TrimSpace(value) == "":
		return errors.New("it is empty")
	case *v.into != "":
		return errors.New("it is given twice; give one that has everything")
	}
	*v.into = value
	return nil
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
