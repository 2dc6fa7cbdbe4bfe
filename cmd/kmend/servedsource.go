package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/kmend/kmend/host"
	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/internal/served"
)

// servedFlags let a command that only reads take its records from a cluster, in place of log dirs.
type servedFlags struct {
	servers    serversFlag
	leaderWait time.Duration
}

const inPlaceOfDiskHelp = "read what a cluster serves, in place of a disk, from the brokers at this comma list of `HOST:PORT`"

func (f *servedFlags) register(cmd *cobra.Command, help string) {
	f.servers.register(cmd, help)
	cmd.Flags().DurationVar(&f.leaderWait, "leader-wait", served.DefaultLeaderWait, "report a cluster's partition as offline once it has been out of reach for this `time`, such as 2m")
}

// chosen reports whether the records are to come from a cluster. Only the flag
// decides that: a file that names servers may have been given for its other keys.
func (f *servedFlags) chosen(cmd *cobra.Command) (bool, error) {
	given := cmd.Flags().Changed
	fromDisk := given("data-dir") || given("broker-config")
	fromCluster := given("bootstrap-server")
	switch {
	case fromDisk && fromCluster:
		return false, explain.Usagef("give either --bootstrap-server, to read what a cluster serves, or --data-dir or --broker-config, to read a broker's disk")
	case !fromDisk && !fromCluster:
		return false, explain.Usagef("no log dir given, and no cluster; name the broker's log.dirs with --data-dir, " +
			"its server.properties with --broker-config, or a cluster with --bootstrap-server")
	case fromDisk && given("leader-wait"):
		return false, explain.Usagef("--leader-wait is for --bootstrap-server; a disk is read without a broker")
	}
	return fromCluster, nil
}

// source connects a run on a cluster to its selection and printer, the log and the progress bar.
func (f *servedFlags) source(a *app, cmd *cobra.Command, work *sourceFlags, files host.Options, selector *selection.Selector, listener findings.Listener) (served.Source, error) {
	s := served.Source{
		Selector: selector, Workers: work.workers, LeaderWait: f.leaderWait,
		Listener: listener, OnProgress: a.progress.offsetUpdater(), Logger: a.log,
	}
	var err error
	if s.Cluster, err = f.servers.forReading(files); err != nil {
		return s, err
	}
	s.MaxReadRate, err = work.maxReadRate(cmd)
	return s, err
}
