package main

// The built-in rules, and the table of what they found.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/sdk/match"
)

func (a *app) detectorsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "detectors",
		Short: "List the built-in rules that find keys, tokens, cards and addresses",
		Long: `--detect takes the names of these rules, or of their groups. The rules go by prefixes,
checksums and the names of fields. Nothing is ever checked over the network.`,
		Example: `  kmend detectors
  kmend scan --bootstrap-server kafka:9092 --detect secrets,card`,
		Args: takes(0, 0),
		RunE: func(*cobra.Command, []string) error {
			a.printRules()
			return nil
		},
	}
}

func (a *app) printRules() {
	t := table{{"RULE", "GROUP", "FINDS"}}
	for _, rule := range match.Rules() {
		t.add(rule.Name, rule.Group, rule.Summary)
		if a.json {
			a.printJSON(struct {
				Type string `json:"type"`
				match.Rule
			}{"detector", rule})
		}
	}
	if !a.json {
		a.printf("%s", t)
	}
}

// printDetections prints a row for each topic, field and rule that had hits.
func (p *printer) printDetections() {
	all := p.result.Detections
	if len(all) == 0 {
		return
	}
	shown := all
	if p.onTerminal {
		shown = all[:min(len(all), 2*rowsOnTerminal)]
	}
	t := table{{"TOPIC", "FIELD", "RULE", "RECORDS", "DISTINCT", "FIRST (UTC)", "LAST (UTC)"}}
	for _, d := range shown {
		distinct := fmt.Sprint(d.Distinct)
		if d.Estimated {
			distinct = "~" + distinct
		}
		rule := d.Rule
		if d.Chance {
			rule += "?"
		}
		t.add(explain.Text(d.Topic), d.Field, rule, d.Records, distinct, minuteOf(d.First), minuteOf(d.Last))
	}
	if p.onTerminal {
		t.fitWidth(2)
	}
	p.out.printf("\n%s", t)
	if hidden := len(all) - len(shown); hidden > 0 {
		p.out.printf("%s", notShown(plural.Count(hidden, "more row", "more rows")))
	}
	for _, d := range shown {
		if d.Chance {
			p.out.printf("The %s hits in %s of %s look like chance: most numbers there are as long, and fail the check.\n", d.Rule, d.Field, explain.Text(d.Topic))
		}
	}
	if p.onTerminal {
		p.out.printf("\n")
	}
}

func minuteOf(milliseconds int64) string {
	if milliseconds < 0 {
		return "-"
	}
	text := utc(milliseconds)
	return text[:len(text)-len(":00")]
}

// chanceSteps advise a narrower scan before a rewrite destroys numbers that are no cards.
func (p *printer) chanceSteps(r request) []step {
	paths := selection.ChancePaths(p.result.Detections)
	if len(paths) == 0 {
		return nil
	}
	const text = "Some hits look like chance, and a rewrite on disk refuses to mask them. If those fields hold no cards, leave them out"
	command := r.command().with("--skip-fields", strings.Join(paths, ","))
	return []step{{inPipe: text + ": " + command.String(), onTerminal: toRun(text, command)}}
}

// detectedSecret reports whether a rule for credentials had a hit.
func (p *printer) detectedSecret() bool {
	secrets, _ := match.ExpandRules([]string{"secrets"}) // the group exists
	return slices.ContainsFunc(p.result.Detections, func(d findings.Detection) bool { return slices.Contains(secrets, d.Rule) })
}
