package offline

import (
	"errors"
	"slices"
	"testing"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/testlog"
)

// loadingChain says what it loaded, unless that is nil.
type loadingChain struct {
	chainFunc
	loaded []byte
	steps  int
}

func (c loadingChain) Loaded() []byte     { return c.loaded }
func (c loadingChain) Steps() []host.Step { return make([]host.Step, c.steps) }

// A first run mends a record's value and has to leave its key. The second may change keys.
func TestProgressCoversWhatPluginsLoaded(t *testing.T) {
	for name, c := range map[string]struct {
		first, second string
		steps         int
		wantValue     byte
		wantProblems  []Reason
		refused       bool
	}{
		"the same file":                       {first: "a", second: "a", steps: 2, wantValue: 1},
		"another file, and one step":          {first: "a", second: "b", steps: 1, wantValue: 2},
		"another file, and other steps":       {first: "a", second: "b", steps: 2, wantValue: 1, refused: true},
		"progress that does not say its file": {second: "b", steps: 2, wantValue: 1, wantProblems: []Reason{"stale_progress"}},
	} {
		dir := smallDir(t, testlog.Batch(host.Record{Key: []byte{0}, Value: []byte{0}}))
		first := loadingChain{chainFunc: increment, steps: c.steps}
		if c.first != "" {
			first.loaded = []byte(c.first)
		}
		mustRewrite(t, RewriteOptions{Source: Source{DataDirs: []string{dir}}, Chain: first})

		var problems []Problem
		source := Source{DataDirs: []string{dir}, OnProblem: func(p Problem) { problems = append(problems, p) }}
		_, err := Rewrite(t.Context(), RewriteOptions{Source: source, Chain: loadingChain{increment, []byte(c.second), c.steps}, Confirm: yes, AllowKeyChange: true})
		if errors.Is(err, explain.ErrRefused) != c.refused || err != nil && !c.refused || !slices.Equal(reasonsOf(problems), c.wantProblems) {
			t.Errorf("%s: %v, with problems %+v", name, err, problems)
		}
		if value := readRecords(t, dir)[place{"t-0/" + firstSegment, 0}].Value[0]; value != c.wantValue || len(progressFiles(dir)) > 0 != c.refused {
			t.Errorf("%s: the value was mended %d times, and the progress files are %v", name, value, progressFiles(dir))
		}
	}
}
