package e2e

// This file generates docs/reference/plugin-settings.md from the shipped plugins' declarations.

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/kmend"
	"github.com/kmend/kmend/e2e/internal/suite"
)

// pluginIndexPage takes the rows of kmend's own plugins, and those of Connect's transforms.
const pluginIndexPage = "# Plugins and their settings\n\n" +
	"This index is generated from the shipped plugins. A default follows `=`, and a required setting is bold.\n" +
	"`kmend plugin describe NAME` explains each setting, and gives the plugin's other names.\n\n" +
	"## kmend's own plugins\n\n" +
	"[Shipped plugins](plugins.md) has their limits and risks.\n\n" +
	"| Plugin | What it does | Settings |\n|---|---|---|\n%s\n" +
	"## Connect's transforms\n\n" +
	"A [transform](transforms.md) whose name ends in `$Value` also has a `$Key` form, with the same settings.\n\n" +
	"| Transform | What it does | Settings |\n|---|---|---|\n%s"

// A declaredPlugin is a line of "kmend plugin describe --json".
type declaredPlugin struct {
	Type, Name, Summary, Path string
	Settings                  []declaredSetting
}

type declaredSetting struct {
	Key, Default string
	Required     bool
}

func TestReferenceIsCurrent(t *testing.T) {
	t.Parallel()
	bin := kmend.Install(t)
	suite.Must(t, os.Remove(filepath.Join(bin, "kmend-plugin-test")))

	for file, want := range map[string]string{
		"docs/reference/plugin-settings.md": pluginIndex(t, shell(t, bin, bin, "kmend plugin describe --json")),
		"e2e/testdata/plugin-describe.md":   shell(t, bin, bin, "kmend plugin describe --markdown"),
	} {
		path := suite.Root(t, file)
		if updating {
			suite.Must(t, os.WriteFile(path, []byte(want), 0o644))
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("%s is out of date; run make generate", file)
		}
	}
}

func pluginIndex(t *testing.T, described string) string {
	plugins := map[string]declaredPlugin{} // by name, without any Java package
	for line := range strings.Lines(described) {
		var p declaredPlugin
		suite.Must(t, json.Unmarshal([]byte(line), &p))
		if p.Type == "plugin" {
			plugins[p.Name[strings.LastIndex(p.Name, ".")+1:]] = p
		}
	}

	var own, transforms []string
	ignoringCase := func(a, b string) int { return strings.Compare(strings.ToLower(a), strings.ToLower(b)) }
	for _, name := range slices.SortedFunc(maps.Keys(plugins), ignoringCase) {
		p := plugins[name]
		if class, ok := strings.CutSuffix(name, "$Value"); ok && !slices.Equal(p.Settings, plugins[class+"$Key"].Settings) {
			t.Errorf("the index says that %s has a $Key form with the same settings", name)
		}
		switch {
		case strings.HasSuffix(name, "$Key"): // The row of the $Value form stands for both.
		case filepath.Base(p.Path) == "kmend-plugin-smt":
			transforms = append(transforms, pluginIndexRow(name, p))
		default:
			own = append(own, pluginIndexRow(name, p))
		}
	}
	return fmt.Sprintf(pluginIndexPage, strings.Join(own, ""), strings.Join(transforms, ""))
}

func pluginIndexRow(name string, p declaredPlugin) string {
	var settings []string
	for _, s := range p.Settings {
		switch {
		case s.Required:
			settings = append(settings, "**`"+s.Key+"`**")
		case s.Default != "":
			settings = append(settings, "`"+s.Key+"="+s.Default+"`")
		default:
			settings = append(settings, "`"+s.Key+"`")
		}
	}
	return fmt.Sprintf("| `%s` | %s | %s |\n", name, p.Summary, strings.Join(settings, ", "))
}
