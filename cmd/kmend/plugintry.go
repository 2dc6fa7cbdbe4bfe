package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/authoring"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/sdk/wire"
)

// aroundChange is how many unchanged bytes a terminal shows on each side.
const aroundChange = 60

func (a *app) tryCommand() *cobra.Command {
	var f chainFlags
	var sameSize, strictPaths bool
	cmd := &cobra.Command{
		Use:   "try --updater NAME",
		Short: "Run plugins over records on standard input",
		Long: `Reads records in the form of "kmend dump", of which only "value" is needed, and
prints the results in that form. On a terminal it shows what changed instead.
Failed records go to standard error, with exit code 4.`,
		Example: `  kmend dump --data-dir /var/lib/kafka --topic orders | kmend plugin try --updater ./kmend-plugin-mine
  echo '{"value":"{\"note\":\"secret\"}"}' | kmend plugin try --updater redact --set literals=secret`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			o, err := f.options(a)
			if err != nil {
				return err
			}
			if o.Updater == "" && len(o.Config.List("transforms")) == 0 {
				return explain.Usagef("no plugin given; name one with --updater, or a chain with --config")
			}
			o.StrictPaths = strictPaths
			chain, err := host.Open(cmd.Context(), o)
			if err != nil {
				return err
			}
			counts, err := a.try(cmd.Context(), chain, sameSize)
			if err = errors.Join(err, chain.Close()); err == nil && counts[host.Failed] > 0 {
				return exitStatus(exitIncomplete)
			}
			return err
		},
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&sameSize, "same-size", false, "give the results that rewrite would write, and fail those that it would refuse")
	cmd.Flags().BoolVar(&strictPaths, "strict-paths", false, "fail a record that has none of a step's paths")
	return cmd
}

func (a *app) try(ctx context.Context, chain *host.Chain, sameSize bool) (map[host.Action]int, error) {
	if isTerminal(a.stdin) {
		a.log.Info(`type records such as {"value":"text"}, one a line, and then Ctrl-D`)
	}
	// A read of standard input cannot be interrupted, but one of this pipe can.
	in, feed := io.Pipe()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(feed, a.stdin)
		feed.CloseWithError(err)
	}()
	forPeople, counts := isTerminal(a.stdout) && !a.json, map[host.Action]int{}
	err := authoring.Try(ctx, chain, in, sameSize, func(r *authoring.Result) {
		place := explain.Text(matchLine(r.Before.Topic, r.Before.Partition, r.Before.Offset, wire.NoTimestamp, r.Where))
		switch counts[r.Action]++; {
		case r.Action == host.Failed:
			_, _ = fmt.Fprintln(a.stderr, "the record at", place, r.Reason) // the exit code says it too
		case r.Action == host.Dropped:
			_, _ = fmt.Fprintln(a.stderr, "the record at", place, "was dropped")
		case !forPeople:
			a.printf("%s", escapeForTerminals(wire.AppendLines(nil, r.After)))
		case r.Action == host.Changed:
			a.printf("%s\n%s", place, difference(&r.Before, &r.After))
		}
	})
	if err == nil && len(counts) == 0 {
		a.log.Warn("standard input held no record")
	}
	if forPeople {
		a.printf("records: %d unchanged, %d changed, %d dropped, %d failed\n", counts[0], counts[host.Changed], counts[host.Dropped], counts[host.Failed])
	}
	return counts, err
}

// difference shows each part that changed, before and after.
func difference(before, after *host.Record) string {
	parts := func(r *host.Record) [4][]byte {
		headers := []byte{}
		for _, h := range r.Headers {
			headers = fmt.Appendf(headers, "%s=%s ", h.Name, h.Value)
		}
		return [4][]byte{[]byte(r.Topic), r.Key, r.Value, headers}
	}
	var out strings.Builder
	old, mended := parts(before), parts(after)
	for i, name := range []string{"topic", "key", "value", "headers"} {
		x, y := old[i], mended[i]
		if wire.Equal(x, y) {
			continue
		}
		head, tail := 0, 0
		for head < min(len(x), len(y)) && x[head] == y[head] {
			head++
		}
		for tail < min(len(x), len(y))-head && x[len(x)-1-tail] == y[len(y)-1-tail] {
			tail++
		}
		head, tail = max(0, head-aroundChange), max(0, tail-aroundChange)
		fmt.Fprintf(&out, "  - %s %s\n  + %[1]s %[3]s\n", name, excerpt(x, head, tail), excerpt(y, head, tail))
	}
	return out.String()
}

func excerpt(b []byte, head, tail int) string {
	if b == nil {
		return "(null)"
	}
	end := min(len(b)-tail, head+20*aroundChange)
	return strings.Repeat("…", min(head, 1)) + explain.Text(string(b[head:end])) + strings.Repeat("…", min(len(b)-end, 1))
}
