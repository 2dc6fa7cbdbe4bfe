package main

import (
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
)

const strictPathsHelp = "fail a record that has none of the paths in a step's settings"

// chainFlags choose plugins, the same way for every command.
type chainFlags struct {
	formatFlags
	updaters   []string
	settings   []string
	pluginPath []string
	timeout    time.Duration
}

func (f *chainFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.updaters, "updater", nil, "run the plugin with this `name`, or the binary at this path, after any chain of --config (also --updater-class)")
	flags.StringArrayVar(&f.settings, "set", nil, "give the plugin of --updater a setting, as `KEY=VALUE`; repeatable, once for each key")
	f.formatFlags.register(cmd)
	registerPluginPath(cmd, &f.pluginPath)
	flags.DurationVar(&f.timeout, "plugin-timeout", 0, "restart a plugin that has not answered within this `time`, such as 2m (default 30s)")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "updater-class" {
			name = "updater"
		}
		return pflag.NormalizedName(name)
	})
}

func registerPluginPath(cmd *cobra.Command, into *[]string) {
	cmd.Flags().StringArrayVar(into, "plugin-path", nil, "search this `folder` for kmend-plugin-* binaries, before $KMEND_PLUGIN_PATH and kmend's own folder; repeatable")
}

// options reads the file, if any, and lays the flags over it.
func (f *chainFlags) options(a *app) (host.Options, error) {
	o, err := f.formatFlags.options(a)
	o.Settings, o.PluginPath = map[string]string{}, f.pluginPath
	switch {
	case err != nil:
		return o, err
	case len(f.updaters) > 1:
		return o, explain.Usagef("--updater is given %d times; for several plugins, list them as transforms in a --config file", len(f.updaters))
	case len(f.updaters) == 1 && strings.TrimSpace(f.updaters[0]) == "":
		return o, explain.Usagef("--updater is empty; give a plugin's name")
	case len(f.updaters) == 1:
		o.Updater = f.updaters[0]
	}
	if f.timeout != 0 {
		o.Config.Set("plugin.timeout.ms", strconv.FormatInt(f.timeout.Milliseconds(), 10))
	}
	return o, eachPair("--set", f.settings, func(key, value string) { o.Settings[key] = value })
}

// eachPair splits KEY=VALUE arguments. One without a key is not quoted: it may be a secret.
// A key may not have two values, since "fields=a" and "fields=b" would leave a unmended.
func eachPair(flag string, pairs []string, use func(key, value string)) error {
	seen := map[string]string{}
	for i, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if key = strings.TrimSpace(key); !ok || key == "" {
			return explain.Usagef("%s takes KEY=VALUE, and its use number %d has no key or no '='", flag, i+1)
		}
		if earlier, twice := seen[strings.ToLower(key)]; twice && earlier != value {
			return explain.Usagef("%s gives %q two values; give one, with commas between the items of a list, or semicolons between statements", flag, key)
		}
		seen[strings.ToLower(key)] = value
		use(key, value)
	}
	return nil
}
