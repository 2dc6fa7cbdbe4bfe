package e2e

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/proc"
	"github.com/kmend/kmend/e2e/internal/suite"
)

const module = "github.com/kmend/kmend/"

var updating = os.Getenv("KMEND_UPDATE") == "1"

// The record only gains lines, so no target can paper over a break.
func TestAPIOnlyGrows(t *testing.T) {
	t.Parallel()
	path := suite.Root(t, "e2e", "api.txt")
	text, err := os.ReadFile(path)
	suite.Must(t, err)
	recorded, current := slices.Collect(strings.Lines(string(text))), exportedAPI(t)
	for _, line := range recorded {
		if !slices.Contains(current, line) {
			t.Errorf("this is promised, and is gone or changed: %s", line)
		}
	}
	added := slices.DeleteFunc(current, func(line string) bool { return slices.Contains(recorded, line) })
	if updating {
		suite.Must(t, os.WriteFile(path, []byte(strings.Join(slices.Sorted(slices.Values(append(recorded, added...))), "")), 0o644))
	} else if len(added) > 0 {
		t.Errorf("if these are to be promised for good, run make generate:\n%s", strings.Join(added, ""))
	}
}

// exportedAPI has a line for each name, field and method of the packages that others can import, as the compiler sees them.
func exportedAPI(t *testing.T) (lines []string) {
	list := exec.Command("go", "list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}", module+"sdk/...", module+"host/...", module+"offline", module+"stream")
	list.Env = append(os.Environ(), "CGO_ENABLED=0")
	out, err := proc.Output(list)
	suite.Must(t, err)
	files := map[string]string{}
	for line := range strings.Lines(out) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		files[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	for path := range files {
		if !strings.HasPrefix(path, module) || strings.Contains(path, "/internal/") {
			continue
		}
		pkg, err := compiled.Import(path)
		suite.Must(t, err)
		for _, name := range pkg.Scope().Names() {
			for _, feature := range features(pkg.Scope().Lookup(name)) {
				lines = append(lines, strings.TrimPrefix(path, module)+": "+feature+"\n")
			}
		}
	}
	return lines
}

func features(o types.Object) (all []string) {
	if !o.Exported() {
		return nil
	}
	switch o := o.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("const %s %s = %s", o.Name(), spell(o.Type()), o.Val().ExactString())}
	case *types.Var, *types.Func:
		return []string{o.Name() + " " + spell(o.Type())}
	}
	if fields, ok := o.Type().Underlying().(*types.Struct); ok {
		all = append(all, "type "+o.Name()+" struct")
		for i := range fields.NumFields() {
			if f := fields.Field(i); f.Exported() {
				all = append(all, strings.TrimSpace(fmt.Sprintf("%s.%s %s %s", o.Name(), f.Name(), spell(f.Type()), fields.Tag(i))))
			}
		}
	} else {
		all = append(all, "type "+o.Name()+" "+spell(o.Type().Underlying())) // one line, as a new method breaks an interface
	}
	for _, receiver := range []types.Type{o.Type(), types.NewPointer(o.Type())} {
		for m := range types.NewMethodSet(receiver).Methods() {
			if m.Obj().Exported() && (receiver == o.Type() || types.NewMethodSet(o.Type()).Lookup(nil, m.Obj().Name()) == nil) {
				all = append(all, fmt.Sprintf("(%s).%s %s", spell(receiver), m.Obj().Name(), spell(m.Type())))
			}
		}
	}
	return all
}

// spell leaves out the names of a function's parameters, which may change.
func spell(t types.Type) string {
	if f, ok := t.(*types.Signature); ok {
		unnamed := func(list *types.Tuple) *types.Tuple {
			var vars []*types.Var
			for v := range list.Variables() {
				vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(vars...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(f.Params()), unnamed(f.Results()), f.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}
