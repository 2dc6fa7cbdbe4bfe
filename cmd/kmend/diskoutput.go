package main

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/offline"
)

func (a *app) printProblem(p offline.Problem) {
	if a.json {
		a.printJSON(struct {
			Type string `json:"type"`
			offline.Problem
		}{"problem", p})
		return
	}
	where := ""
	if p.Partition != nil {
		where = fmt.Sprintf(" topic %s partition %d", p.Topic, *p.Partition)
	}
	if p.Offset != nil {
		where += fmt.Sprintf(" offset %d", *p.Offset)
	}
	a.printf("%s\n", explain.Text(fmt.Sprintf("[%s]%s: %s (%s, position %d)", p.Reason, where, p.Message, p.File, p.Position)))
}

// printTopics prints the counts of each topic.
func (a *app) printTopics(s offline.Summary) {
	if len(s.Topics) < 2 {
		return
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "TOPIC\tVISITED\tMATCHED\tCHANGED\tLEFT")
	for _, topic := range slices.Sorted(maps.Keys(s.Topics)) {
		c := s.Topics[topic]
		_, _ = fmt.Fprintf(table, "%s\t%d\t%d\t%d\t%d\n", topic, c.Visited, c.Matched, c.Changed, c.Left)
	}
	_ = table.Flush() // a strings.Builder takes everything
	a.printf("%s", text.String())
}

func problemCounts(problems map[offline.Reason]int64) string {
	var parts []string
	for _, reason := range slices.Sorted(maps.Keys(problems)) {
		parts = append(parts, fmt.Sprintf("%d %s", problems[reason], reason))
	}
	return strings.Join(parts, ", ")
}

// counted writes a number with its noun.
func counted[N int | int64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// withRemedy ends a refusal with the command that would go through.
func withRemedy(err error) error {
	if refusal, ok := errors.AsType[*offline.Refusal](err); ok {
		return fmt.Errorf("%w\nNothing was touched; %s:\n%s", err, refusal.Remedy, commandWith(os.Args, refusal.Flags...))
	}
	return err
}

// A setting with such a key may hold a secret, which is not printed back.
var secretSetting = regexp.MustCompile(`(?is)^((?:--set=|--property=)?[\w. -]*(?:literal|secret|passw|token|credential|jaas|user\.info|salt|key\b)[\w. -]*=).+`)

// commandWith returns a command line with flags added.
func commandWith(args []string, flags ...string) string {
	words := slices.Clone(args)
	for i := 1; i < len(words); i++ {
		flag, _, joined := strings.Cut(words[i], "=")
		if words[i-1] == "--set" || words[i-1] == "--property" || joined && (flag == "--set" || flag == "--property") {
			words[i] = secretSetting.ReplaceAllString(words[i], "${1}<as before>")
		}
	}
	return explain.Command(append(words, flags...)...)
}
