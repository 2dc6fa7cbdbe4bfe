package e2e

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kmend/kmend/e2e/internal/suite"
)

var (
	markdownLink    = regexp.MustCompile(`\]\(([^)]+)\)`)
	markdownHeading = regexp.MustCompile(`(?m)^#+ (.+)$`)
	notInAnchor     = regexp.MustCompile(`[^\pL\pN _-]`)
)

// links returns the targets of the page's links into the repository.
func (p page) links() (targets []string) {
	for _, m := range markdownLink.FindAllStringSubmatch(codeSpan.ReplaceAllString(p.prose, "code"), -1) {
		if !strings.HasPrefix(m[1], "https://") {
			targets = append(targets, m[1])
		}
	}
	return targets
}

// anchors returns the names that GitHub gives to the page's headings.
func (p page) anchors() (names []string) {
	for _, m := range markdownHeading.FindAllStringSubmatch(p.prose, -1) {
		names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return names
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	var listed []string
	for _, index := range []string{suite.Root(t, "README.md"), suite.Root(t, "docs", "internals", "README.md")} {
		listed = append(listed, index)
		for _, link := range readPage(t, index).links() {
			listed = append(listed, filepath.Join(filepath.Dir(index), link))
		}
	}
	eachPage(t, func(t *testing.T, p page) {
		if !slices.Contains(listed, p.path) {
			t.Error("neither the README nor that of docs/internals links to this page")
		}
		for _, link := range p.links() {
			file, anchor, _ := strings.Cut(link, "#")
			path := p.path
			if file != "" {
				path = filepath.Join(filepath.Dir(p.path), file)
			}
			if !exists(path) {
				t.Errorf("%s: no such file", link)
			} else if anchor != "" && !slices.Contains(readPage(t, path).anchors(), anchor) {
				t.Errorf("%s: no such heading", link)
			}
		}
	})
}
