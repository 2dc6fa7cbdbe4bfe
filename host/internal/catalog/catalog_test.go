package catalog

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/sdk/wire/pb"
)

var quiet = slog.New(slog.DiscardHandler)

// serving takes each plugin's name and aliases, with spaces between them.
func serving(path string, plugins ...string) *Binary {
	b := &Binary{Path: path}
	for _, names := range plugins {
		all := strings.Fields(names)
		b.Plugins = append(b.Plugins, &pb.Plugin{Name: all[0], Aliases: all[1:]})
	}
	return b
}

func nameOrError(e Entry, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	return e.Plugin.GetName()
}

func TestResolve(t *testing.T) {
	binaries := []*Binary{
		serving("/a", "strip-null com.example.NullStripper", "filter"),
		serving("/b", "org.x.Filter", "org.x.Cast$Value org.x.Cast", "org.x.Twin"),
		serving("/c", "org.y.Twin"),
		{Path: "/d", Err: errors.New("does not exist")},
	}
	for name, want := range map[string]string{
		" StripNull ": "strip-null", "nullstripper": "strip-null", "Cast": "org.x.Cast$Value", "cast$value": "org.x.Cast$Value",
		"Filter": "filter", "org.x.Filter": "org.x.Filter", "org.y.Twin": "org.y.Twin",
	} {
		if got := nameOrError(Resolve(name, binaries, nil)); got != want {
			t.Errorf("%q gives %s, want %s", name, got, want)
		}
	}
	for name, want := range map[string]string{
		"Twin":                `two plugins answer to "Twin": "org.x.Twin" in "/b" and "org.y.Twin" in "/c"`,
		"strip-nul":           "did you mean",
		"zzzzzzzz":            "found: Cast$Value, Filter, Twin, Twin, filter, strip-null\n  searched for kmend-plugin-* in: /dir",
		"yyyyyyyy":            `it may be in "/d", which does not exist`,
		"kmend-plugin-mine":   "that is a file's name",
		"org.other.Unheardof": "kmend cannot run Java classes; do its work",

		"io.confluent.connect.transforms.Filter":     "transforms.ALIAS.do=drop",
		"io.confluent.connect.transforms.Drop$Key":   "transforms.ALIAS.do=key = nil",
		"io.confluent.connect.transforms.Drop$Value": "transforms.ALIAS.do=value = nil",
	} {
		if _, err := Resolve(name, binaries, []string{"/dir"}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %v, want %s", name, err, want)
		}
	}
}

func TestThePluginThatAPathStandsFor(t *testing.T) {
	for b, want := range map[*Binary]string{
		serving("/p/any", "only"):                            "only",
		serving("/p/kmend-plugin-Two", "one", "two"):         "two",
		serving("/p/kmend-plugin-x", "one", "two"):           `error: plugin binary "/p/kmend-plugin-x" serves one, two;`,
		{Path: "/p/gone", Err: errors.New("does not exist")}: `error: plugin binary "/p/gone" does not exist`,
	} {
		if got := nameOrError(b.Main()); !strings.HasPrefix(got, want) {
			t.Errorf("%s gives %s, want %s", b.Path, got, want)
		}
	}
}

func file(t *testing.T, dir, name string, mode os.FileMode) string {
	path := filepath.Join(dir, name)
	if err := errors.Join(os.WriteFile(path, []byte("abc"), 0o600), os.Chmod(path, mode)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestSearchListsEachBinaryOnce(t *testing.T) {
	first, second := t.TempDir(), t.TempDir()
	a, b := file(t, first, "kmend-plugin-a", 0o700), file(t, second, "kmend-plugin-b", 0o700)
	file(t, first, "other", 0o700)
	file(t, second, "kmend-plugin-a", 0o700)
	if err := errors.Join(os.Mkdir(filepath.Join(first, "kmend-plugin-b"), 0o700), os.Symlink(a, filepath.Join(second, "kmend-plugin-link"))); err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, found := range Search([]string{first, second}, quiet) {
		got = append(got, found.Path)
	}
	if !slices.Equal(got, []string{a, b}) {
		t.Errorf("got %q", got)
	}
}

func TestSearchPath(t *testing.T) {
	given, listed := t.TempDir(), t.TempDir()
	t.Setenv(pathVariable, ":"+listed+"::"+given+":"+filepath.Join(listed, "missing"))
	if dirs, err := SearchPath([]string{given}, quiet); err != nil || len(dirs) != 3 || dirs[0] != given || dirs[1] != listed {
		t.Errorf("got %q, %v", dirs, err)
	}
	for _, dir := range []string{"", filepath.Join(given, "missing"), file(t, given, "plain", 0o600)} {
		if _, err := SearchPath([]string{dir}, quiet); !errors.Is(err, explain.ErrUsage) {
			t.Errorf("%q gives %v", dir, err)
		}
	}
}

func TestWhatCannotBeAPlugin(t *testing.T) {
	dir, open := t.TempDir(), t.TempDir()
	if err := os.Chmod(open, 0o777); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		file(t, dir, "sound", 0o755):    "<nil>",
		filepath.Join(dir, "missing"):   "does not exist",
		dir:                             "is a folder",
		file(t, dir, "plain", 0o644):    "is not executable",
		file(t, dir, "writable", 0o757): "anyone may write to",
		file(t, open, "sound", 0o755):   "chmod o-w",
	} {
		if err := At(path).Err; !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gives %v, want %s", path, err, want)
		}
	}
}

func TestMatchPin(t *testing.T) {
	const sumOfABC = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
	b := At(file(t, t.TempDir(), "p", 0o700))
	if err := b.MatchPin("other", sumOfABC); err != nil {
		t.Error(err)
	}
	if err := b.MatchPin("other"); !errors.Is(err, ErrUnpinned) || !strings.Contains(err.Error(), sumOfABC) {
		t.Errorf("got %v", err)
	}
}
