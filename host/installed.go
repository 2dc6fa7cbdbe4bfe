package host

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/internal/catalog"
	"github.com/kmend/kmend/host/internal/proc"
)

// Declaration is what a plugin says of itself. Its text is the plugin's, and not yet safe to print.
type Declaration struct {
	Name     string    `json:"name"`
	Version  string    `json:"version"`
	Summary  string    `json:"summary"`
	Aliases  []string  `json:"aliases"`
	Settings []Setting `json:"settings"`
	// Path is that of its binary, which may be able to take frames through SharedMemory.
	Path         string `json:"path"`
	SharedMemory bool   `json:"shared_memory"`
}

// Setting is one of a plugin's settings.
type Setting struct {
	Key      string `json:"key"`
	Type     string `json:"type"`
	Default  string `json:"default"`
	Help     string `json:"help"`
	Required bool   `json:"required"`
	Secret   bool   `json:"secret"`
}

// Installed starts the binaries on the options' search path, and returns all
// their plugins; broken ones cost a warning. If Updater is set, it returns just
// the plugin of that name, or all those of the binary at that path.
func Installed(ctx context.Context, o Options) ([]Declaration, error) {
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	wanted := &step{Step: Step{Type: o.Updater}}
	binaries, resolve, err := discover(ctx, []*step{wanted}, o, proc.Options{Timeout: defaultTimeout, Reporter: &reporter{logger: o.Logger}})
	if err != nil {
		return nil, err
	}
	var all []Declaration
	for _, b := range binaries {
		if b.Process != nil {
			defer b.Process.Stop()
			all = append(all, declarations(b)...)
		} else if o.Updater == "" {
			o.Logger.Warn("a plugin binary is broken", "binary", b.Path, "cause", b.Err)
		}
	}
	if o.Updater == "" || wanted.byPath() && len(all) > 0 {
		return all, ctx.Err()
	}
	entry, err := resolve(wanted)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), explain.Usagef("%w", err))
	}
	return slices.DeleteFunc(all, func(d Declaration) bool { return d.Path != entry.Binary.Path || d.Name != entry.Plugin.GetName() }), nil
}

func declarations(b *catalog.Binary) (all []Declaration) {
	for _, p := range b.Plugins {
		d := Declaration{p.GetName(), p.GetVersion(), p.GetSummary(), append([]string{}, p.GetAliases()...), []Setting{}, b.Path, b.Process.SharesMemory()}
		for _, s := range p.GetSettings() {
			setting := Setting{s.GetKey(), s.GetType(), s.GetDefaultValue(), s.GetHelp(), s.GetRequired(), s.GetSecret()}
			if setting.Secret {
				setting.Default = ""
			}
			d.Settings = append(d.Settings, setting)
		}
		all = append(all, d)
	}
	return all
}
