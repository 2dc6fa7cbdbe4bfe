package e2e

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/suite"
)

var (
	testName = regexp.MustCompile(`^(?:Test|Fuzz|Benchmark)[A-Z]\w*$`)
	testFunc = regexp.MustCompile(`(?m)^func ((?:Test|Fuzz|Benchmark)\w+)\(`)
)

func TestManualNamesTestsThatExist(t *testing.T) {
	t.Parallel()
	tests := testsUnder(t, suite.Root(t))
	eachPage(t, func(t *testing.T, p page) {
		for _, span := range p.spans() {
			if testName.MatchString(span) && !slices.Contains(tests, span) {
				t.Errorf("there is no %s", span)
			}
		}
	})
	for row := range strings.Lines(readPage(t, suite.Root(t, "docs", "internals", "guarantees.md")).prose) {
		if strings.HasPrefix(row, "| ") && !strings.HasPrefix(row, "| Promise ") && !slices.ContainsFunc(page{prose: row}.spans(), testName.MatchString) {
			t.Errorf("a guarantee names no test: %s", row)
		}
	}
}

// testsUnder returns the names of the tests, benchmarks and fuzz targets in a folder and beneath it.
func testsUnder(t *testing.T, dir string) (names []string) {
	t.Helper()
	suite.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != dir && strings.HasPrefix(entry.Name(), ".") {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, m := range testFunc.FindAllStringSubmatch(string(source), -1) {
			names = append(names, m[1])
		}
		return err
	}))
	return names
}
