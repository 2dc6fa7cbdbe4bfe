package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/authoring"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/decode"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/sdk/wire"
)

// aroundChange is how many unchanged bytes a terminal shows on each side.
const aroundChange = 60

func (a *app) tryCommand() *cobra.Command {
	var f chainFlags
	var how tryFlags
	var strictPaths bool
	cmd := &cobra.Command{
		Use:   "try --updater NAME",
		Short: "Run plugins over records on standard input",
		Long: `Reads records in the form of "kmend dump", and prints the results in that form. A
record needs only "value", or "value_json" for decoded data. On a terminal it shows
what changed instead, and --log-level info adds the plugins' log.

Failed records go to standard error, with exit code 4.`,
		Example: `  kmend dump --data-dir /var/lib/kafka --topic orders | \
    kmend plugin try --updater ./kmend-plugin-mine
  echo '{"value_json":{"note":"secret"}}' | kmend plugin try --updater redact --set literals=secret`,
		Args: takes(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			a.printsRecords = true
			if isTerminal(a.stdin) { // a person types records, and needs a warning before the next one
				a.log = a.newLogger()
			}
			o, err := f.options(a)
			if err != nil {
				return err
			}
			if !selection.NamesPlugin(o) {
				return explain.Usagef("no plugin given; name one with --updater, or a chain with --config")
			}
			o.StrictPaths = strictPaths
			o.NewSchemas = wire.NewSchemasAllowed
			if how.sameSize {
				o.NewSchemas = wire.NewSchemasInPlace
			}
			o.Trial = true
			chain, err := host.Open(cmd.Context(), o)
			if err != nil {
				return err
			}
			incomplete, err := a.try(cmd.Context(), chain, how)
			if err = errors.Join(err, chain.Close()); err == nil && incomplete {
				return exitStatus(exitIncomplete)
			}
			return err
		},
	}
	f.register(cmd)
	cmd.Flags().BoolVar(&how.sameSize, "same-size", false, "give the results that kmend rewrite would write, and fail the records that cannot keep their size")
	cmd.Flags().BoolVar(&how.decode, "decode", false, decodeHelp)
	cmd.Flags().BoolVar(&strictPaths, "strict-paths", false, strictPathsHelp)
	return cmd
}

// tryFlags say how results are made and shown.
type tryFlags struct{ sameSize, decode bool }

// try reports whether any record failed or could not be decoded.
func (a *app) try(ctx context.Context, chain *host.Chain, f tryFlags) (incomplete bool, err error) {
	if isTerminal(a.stdin) {
		_, _ = fmt.Fprintln(a.stderr, `Type records such as {"value":"text"}, one a line, and then Ctrl-D.`) // a hint that is lost harms nothing
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	// A read of standard input cannot be interrupted, but one of this pipe can.
	in, feed := io.Pipe()
	defer context.AfterFunc(ctx, func() { feed.CloseWithError(ctx.Err()) })()
	go func() {
		_, err := io.Copy(feed, a.stdin)
		feed.CloseWithError(err)
	}()
	p := &tryPrinter{app: a, schemas: chain.Schemas(), decode: f.decode, forPeople: a.forTerminal(), counts: map[host.Action]int{}}
	var printErr error
	warnOnce := sync.OnceFunc(a.warnOfPlainJSON)
	err = authoring.Try(ctx, chain, in, f.sameSize, func(r *authoring.Result) {
		if r.PlainJSON {
			warnOnce()
		}
		if printErr == nil {
			printErr = p.print(ctx, r)
		}
		if printErr != nil {
			stop()
		}
	})
	err = cmp.Or(printErr, err)
	if err == nil && len(p.counts) == 0 {
		a.log.Warn("standard input held no record")
	}
	if p.forPeople {
		a.printf("records: %d unchanged, %d changed, %d dropped, %d failed\n", p.counts[0], p.counts[host.Changed], p.counts[host.Dropped], p.counts[host.Failed])
	}
	return p.counts[host.Failed] > 0 || p.undecodable, err
}

func (a *app) warnOfPlainJSON() {
	a.log.Warn("there are no schemas, so the plugin gets the decoded JSON in the place of data from a registry; " +
		"to try it on the real bytes and types, give --schema-registry or --schema-dir")
}

type tryPrinter struct {
	app               *app
	schemas           *host.Schemas
	decode, forPeople bool

	counts      map[host.Action]int
	undecodable bool
}

func (p *tryPrinter) print(ctx context.Context, r *authoring.Result) error {
	p.counts[r.Action]++
	place := matchLine(findings.Match{Topic: r.Before.Topic, Partition: r.Before.Partition, Offset: r.Before.Offset, Timestamp: wire.NoTimestamp, Where: r.Where})
	var err error
	switch {
	case r.Action == host.Failed:
		p.printAside(place, r.Reason)
	case r.Action == host.Dropped:
		p.printAside(place, "was dropped")
	case p.forPeople:
		err = p.printChange(ctx, place, r)
	default:
		err = p.printLine(ctx, r.After)
	}
	if undecodable, ok := errors.AsType[*decode.UndecodableError](err); ok {
		p.undecodable = true
		p.printAside(place, "cannot be decoded: "+explain.Text(undecodable.Error()))
		return nil
	}
	return err
}

func (p *tryPrinter) printAside(place, what string) {
	_, _ = fmt.Fprintln(p.app.stderr, "the record at", place, what) // there is nowhere else to report it
}

func (p *tryPrinter) printLine(ctx context.Context, r host.Record) error {
	if !p.decode {
		p.app.printf("%s", escapeForTerminals(wire.AppendLines(nil, r)))
		return nil
	}
	line, undecodable, err := decode.AppendLines(ctx, nil, p.schemas, r)
	p.app.printf("%s", escapeForTerminals(line))
	if len(undecodable) > 0 {
		return undecodable[0]
	}
	return err
}

// printChange shows a part as JSON under --decode, if it has that form both before and after.
func (p *tryPrinter) printChange(ctx context.Context, place string, r *authoring.Result) (err error) {
	before, after := r.Before, r.After
	if p.decode {
		var newKey, newValue []byte
		newKey, newValue, err = decode.Parts(ctx, p.schemas, &r.After)
		oldKey, oldValue, _ := decode.Parts(ctx, p.schemas, &r.Before) // a plugin may be there to mend what is undecodable
		if oldKey != nil && newKey != nil {
			before.Key, after.Key = oldKey, newKey
		}
		if oldValue != nil && newValue != nil {
			before.Value, after.Value = oldValue, newValue
		}
	}
	if r.Action == host.Changed {
		p.app.printf("%s\n%s", place, difference(&before, &after))
	}
	return err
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
