package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/erasure"
	"github.com/kmend/kmend/internal/realpath"
	"github.com/kmend/kmend/internal/selection"
	"github.com/kmend/kmend/sdk/pseudonym"
)

// idFlags are those of an erasure by a list of ids.
type idFlags struct {
	files               []string
	keyFile, reportFile string
	reuse               bool

	// ids is set once the lists are read. report is then the file that will take reportFile's place, if that is asked for.
	ids    selection.IDs
	report *os.File
}

// register makes the command write the report when it ends, so call it once RunE is set.
func (f *idFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.files, "id-file", nil, "select records whose key, header or any field is a line of this `file`, in any letter case (- is standard input); repeatable")
	flags.StringVar(&f.keyFile, "pseudonym-key-file", "", "make the pseudonyms for --id-file with the key in this `file`: one line of at least 32 characters of hex or base64")
	flags.StringVar(&f.reportFile, "id-report", "", "write to this CSV `file` how many records each id of --id-file has in each topic; it must be new or an earlier report")
	flags.BoolVar(&f.reuse, "reuse-pseudonyms", false, "accept records that already hold the pseudonym of an id of --id-file, as they do after an earlier run")
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return f.endReport(run(cmd, args)) }
}

// addTo completes a spec whose lists have been read.
func (f *idFlags) addTo(spec *selection.Spec, cmd *cobra.Command) error {
	for _, flag := range []string{"pseudonym-key-file", "id-report", "reuse-pseudonyms"} {
		switch {
		case !cmd.Flags().Changed(flag):
		case spec.IDs.List == nil:
			return explain.Usagef("--%s needs --id-file", flag)
		case cmd.Flag(flag).Value.String() == "":
			return explain.Usagef("--%s is empty", flag)
		}
	}
	if f.keyFile != "" {
		key, err := pseudonym.ReadKey(f.keyFile)
		if err != nil { // the path is not shown, since what was typed may be the key itself
			return explain.Usagef("--pseudonym-key-file: %w", err)
		}
		if err := spec.IDs.List.UseKey(key); err != nil {
			return err
		}
	}
	if f.reportFile != "" {
		if err := f.beginReport(cmd); err != nil {
			return explain.Usagef("--id-report %q: %w", f.reportFile, err)
		}
		spec.IDs.Report = erasure.NewReport()
	}
	spec.IDs.ReusePseudonyms = f.reuse
	f.ids = spec.IDs
	return nil
}

// beginReport finds out before the run whether the report can be written. Only its owner may read it, as it lists the ids.
func (f *idFlags) beginReport(cmd *cobra.Command) (err error) {
	if err := erasure.ReportFile.Check(f.reportFile, nil); err != nil {
		return err
	}
	// An earlier report may be this run's list, and a receipt is yet to be written.
	own, err := realpath.Of(f.reportFile)
	if err != nil {
		return err
	}
	isOwn := func(path string) bool {
		other, err := realpath.Of(path)
		return err == nil && other == own
	}
	taken := false
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		namesFile := flag.Name == "receipt" || flag.Name == "backup" || strings.HasSuffix(flag.Name, "-file")
		taken = taken || namesFile && slices.ContainsFunc(flagValues(flag), isOwn)
	})
	if taken {
		return errors.New("another flag names that file too; choose another name")
	}
	f.report, err = os.CreateTemp(filepath.Dir(f.reportFile), ".kmend-id-report-*")
	if err != nil {
		return errors.Unwrap(err)
	}
	return nil
}

// endReport keeps an earlier report if the run failed before it found anything.
func (f *idFlags) endReport(runErr error) error {
	if f.report == nil {
		return runErr
	}
	defer os.Remove(f.report.Name())
	defer f.report.Close()
	_, hasVerdict := errors.AsType[exitStatus](runErr)
	if runErr != nil && !hasVerdict && f.ids.Report.Empty() {
		return runErr
	}
	err := errors.Join(f.ids.Report.Write(f.report, f.ids.List), f.report.Sync(), erasure.ReportFile.Check(f.reportFile, nil))
	if err == nil {
		err = os.Rename(f.report.Name(), f.reportFile)
	}
	if err == nil {
		return runErr
	}
	err = fmt.Errorf("the run has ended, but its --id-report could not be written: %w", err)
	if hasVerdict {
		return err
	}
	return errors.Join(runErr, err)
}
