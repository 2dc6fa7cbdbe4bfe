package main

// The flags, the plan and the question of --connect.

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/connect"
)

// connectFlags say how to reach a sink's worker.
type connectFlags struct {
	url, configFile string
	wait            time.Duration
	yes             bool
}

func (f *connectFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.url, "connect", "", "stop, change and resume the sink of --for-sink through the Kafka Connect worker at this `URL`")
	flags.Var(onceValue{&f.configFile}, "connect-config",
		"read basic.auth.user.info and ssl.* for --connect from this properties `file`; $"+connect.AuthVariable+" may hold USER:PASSWORD instead")
	flags.DurationVar(&f.wait, "wait", 5*time.Minute, "wait at most this `time`, such as 10m, each time that the worker of --connect is busy or its sink has to stop, start or catch up")
	flags.BoolVar(&f.yes, "yes", false, "change the sink of --connect without asking; needed if there is no terminal")
}

// readSink returns the sink's own settings, from its file or its worker. The link is nil without --connect.
func (a *app) readSink(cmd *cobra.Command, cluster *clusterFlags, dryRun bool, others ...host.Config) (host.Config, *connect.Link, error) {
	f := cluster.connect
	switch {
	case f.url == "" && (f.configFile != "" || cmd.Flags().Changed("wait")):
		return nil, nil, explain.Usagef("--connect-config and --wait need --connect")
	case f.url != "" && cluster.forSink == "":
		return nil, nil, explain.Usagef("--connect needs the connector's name, as --for-sink NAME")
	case f.wait <= 0:
		return nil, nil, explain.Usagef("--wait must be more than 0, such as 10m")
	case cluster.forSink == "":
		return nil, nil, nil
	case f.url == "":
		file, err := host.ReadConfig(cluster.forSink)
		return file, nil, err
	}
	o := connect.Options{URL: f.url, Name: strings.TrimSpace(cluster.forSink), Others: others, Auth: os.Getenv(connect.AuthVariable), Wait: f.wait, Log: a.log}
	var err error
	if f.configFile != "" {
		if o.File, err = host.ReadConfig(f.configFile); err != nil {
			return nil, nil, err
		}
	}
	link := &connect.Link{
		Review: func(plan connect.Plan) error { return a.reviewPlan(cmd.Context(), o.Name, plan, dryRun, f.yes) },
		OnDone: func(outcome connect.Outcome) { a.printSinkOutcome(o.Name, outcome) },
	}
	if link.Sink, err = connect.New(o); err != nil {
		return nil, nil, err
	}
	own, err := link.Read(cmd.Context())
	return own, link, err
}

func (a *app) reviewPlan(ctx context.Context, name string, plan connect.Plan, dryRun, yes bool) error {
	state := plan.State.Wanted()
	if plan.State.HasFailed() {
		state = connect.Failed
	}
	text := planText(name, state, plan)
	if a.json {
		a.printJSON(map[string]any{
			"type": "plan", "name": name, "state": state, "steps": plan.Steps, "config": plan.Change, "advice": append([]string{}, plan.Advice...), "dry_run": dryRun,
		})
	} else {
		a.printf("%s", text)
	}
	switch {
	case dryRun || yes:
		return nil
	case !a.interactive():
		return explain.Refusedf("nothing was changed, as there is no terminal to ask on; add --yes to carry out this plan")
	case a.forTerminal():
		text = ""
	}
	agreed, err := a.ask(ctx, text+"Type yes to go on: ")
	if err == nil && !agreed {
		return explain.Refusedf("nothing was changed")
	}
	return err
}

func planText(name string, state connect.State, plan connect.Plan) string {
	var text strings.Builder
	fmt.Fprintf(&text, "The sink %s is %s. The plan:\n", explain.Text(name), state)
	for i, step := range plan.Steps {
		fmt.Fprintf(&text, "  %d. %s\n", i+1, explain.Text(step))
	}
	shown := maps.Clone(plan.Change)
	delete(shown, connect.RecordKey) // it repeats the others
	if len(shown) > 0 {
		settings, _ := json.MarshalIndent(shown, "", "  ") // strings cannot fail
		fmt.Fprintf(&text, "%s\n", escapeForTerminals(settings))
	}
	for _, advice := range plan.Advice {
		fmt.Fprintf(&text, "Mind: %s.\n", advice)
	}
	return text.String()
}

func (a *app) printSinkOutcome(name string, o connect.Outcome) {
	if o.State == connect.Failed {
		a.log.Warn("the sink has failed; GET /connectors/"+url.PathEscape(name)+"/status tells why", "sink", explain.Text(name))
	}
	switch {
	case a.json:
		a.printJSON(map[string]any{"type": "sink", "name": name, "state": o.State, "topics": o.Topics, "changed": o.Changed})
	case o.Changed:
		a.printf("The sink %s now reads %s, and is %s.\n", explain.Text(name), explain.Text(o.Topics), o.State)
	default:
		a.printf("The sink %s already reads %s, and is left %s.\n", explain.Text(name), explain.Text(o.Topics), o.State)
	}
}
