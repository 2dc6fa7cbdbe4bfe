package e2e

// This file reads the manual, for the tests that hold it to the product.

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/suite"
)

// page is a Markdown file, with its fenced blocks apart from the rest.
type page struct {
	path, prose string
	blocks      []codeBlock
}

type codeBlock struct{ language, text string }

var (
	fencedBlock = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")
	codeSpan    = regexp.MustCompile("``.+?``|`[^`]+`")
)

func readPage(t *testing.T, path string) page {
	t.Helper()
	text, err := os.ReadFile(path)
	suite.Must(t, err)
	p := page{path: path, prose: fencedBlock.ReplaceAllString(string(text), "")}
	for _, m := range fencedBlock.FindAllStringSubmatch(string(text), -1) {
		p.blocks = append(p.blocks, codeBlock{m[1], m[2]})
	}
	if strings.Contains(p.prose, "```") {
		t.Fatalf("%s has a fence that opens no block", path)
	}
	return p
}

// eachPage runs a subtest for the README and for each page of docs.
func eachPage(t *testing.T, check func(*testing.T, page)) {
	for _, path := range append(pagesIn(t, ".", "jobs", "reference", "internals"), suite.Root(t, "README.md")) {
		t.Run(filepath.Base(path), func(t *testing.T) { check(t, readPage(t, path)) })
	}
}

// pagesIn returns the paths of the pages in these folders of docs.
func pagesIn(t *testing.T, folders ...string) (paths []string) {
	t.Helper()
	for _, folder := range folders {
		found, err := filepath.Glob(suite.Root(t, "docs", folder, "*.md"))
		suite.Must(t, err)
		paths = append(paths, found...)
	}
	return paths
}

// commands returns the commands of the page's shell blocks, in order.
func (p page) commands() (lines []string) {
	for _, b := range p.blocks {
		if b.language == "sh" {
			lines = append(lines, shellLines(b.text)...)
		}
	}
	return lines
}

// spans returns the page's inline code.
func (p page) spans() (texts []string) {
	for _, span := range codeSpan.FindAllString(p.prose, -1) {
		texts = append(texts, strings.Trim(span, "`"))
	}
	return texts
}

// shellLines joins continued lines, and leaves out blank ones and comments.
func shellLines(script string) (lines []string) {
	for line := range strings.Lines(strings.ReplaceAll(script, "\\\n", " ")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			lines = append(lines, line)
		}
	}
	return lines
}
