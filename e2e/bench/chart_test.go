package bench

import (
	"fmt"
	"html"
	"slices"
	"strings"
)

// chart draws, as SVG, how many times better kmend does than each peer that is not kmend itself.
// It leaves out the peers that kmend is expected to trail, whose ratios mean the opposite.
func chart(figures []figure) []byte {
	const left, longest, pitch = 470, 300, 28
	figures = slices.DeleteFunc(slices.Clone(figures), func(f figure) bool { return f.theirs == 0 || f.goal.falls || strings.HasPrefix(f.peer, "kmend") })
	var best float64
	for _, f := range figures {
		best = max(best, f.goal.ratio(f.ours, f.theirs))
	}
	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="13">`+"\n"+
		`<rect width="100%%" height="100%%" fill="#fff"/>`+"\n"+
		`<text x="%d" y="20" font-weight="bold">Times better than the peer</text>`+"\n", left+longest+60, (len(figures)+1)*pitch+10, left)
	for i, f := range figures {
		ratio, y := f.goal.ratio(f.ours, f.theirs), (i+1)*pitch+4
		label := html.EscapeString(strings.ReplaceAll(f.work+", "+f.unit, "`", ""))
		width := int(ratio / best * longest)
		svg = fmt.Appendf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text><rect x="%d" y="%d" width="%d" height="20" fill="#2b6cb0"/><text x="%d" y="%d">%s×</text>`+"\n",
			left-8, y+15, label, left, y, width, left+width+6, y+15, digits(ratio))
	}
	return append(svg, "</svg>\n"...)
}
