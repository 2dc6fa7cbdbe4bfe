package offline

// The file of rewrite --backup.

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/internal/outfile"
	"github.com/kmend/kmend/internal/realpath"
	"github.com/kmend/kmend/internal/wiring"
	"github.com/kmend/kmend/offline/internal/journal"
	"github.com/kmend/kmend/offline/internal/logdir"
	"github.com/kmend/kmend/offline/internal/vfs"
)

// openBackup returns nil if none is asked for. It changes nothing.
//
// An undo must not report success while a part of the rewrite stands. So a rewrite that began
// with a backup goes on only with one, and a backup that joins it later says that it is partial.
func (r *rewrite) openBackup(earlier *journal.Attempt) (*journal.Backup, error) {
	parts := wiring.Attached(&r.options.Source)
	if parts == nil || parts.Backup == nil {
		if earlier != nil && earlier.Backup != "" && !r.options.DryRun {
			return nil, refuseOtherBackup(earlier)
		}
		return nil, nil
	}
	path, err := backupPath(parts.Backup, r.walker.Source.Dirs)
	if err != nil {
		return nil, explain.Usagef("--backup %q: %w", parts.Backup.Path, err)
	}
	backup, err := journal.OpenBackup(r.disk.fsys, path, r.job())
	if err != nil || earlier == nil {
		return backup, err
	}
	// If the first file is no longer there, one that has batches of this job is that file, moved.
	if _, err := os.Lstat(earlier.Backup); err == nil && earlier.Backup != path {
		return nil, refuseOtherBackup(earlier)
	}
	if earlier.Backup == "" || backup.Empty() {
		backup.MarkPartial()
		r.walker.Source.Log.Warn("this run goes on from an earlier one, whose changes are not in this backup; an undo will leave them, and exit with 4", "path", path)
	}
	return backup, nil
}

func refuseOtherBackup(earlier *journal.Attempt) error {
	return &Refusal{
		Cause: fmt.Sprintf("this run goes on from an unfinished rewrite whose backup is %q, and an undo with that file would miss what this run changes "+
			"(if you have moved the file, give its new path; to do without a backup, and if the plugins can be applied twice without harm, delete it and %q)",
			earlier.Backup, earlier.Progress),
		Remedy: "to add to that backup, run", Flags: []string{"--backup", earlier.Backup},
	}
}

// backupPath returns the backup's absolute path, with no link among its folders.
func backupPath(asked *wiring.Backup, dirs []*logdir.Dir) (string, error) {
	path, err := outsideLogDirs(asked.Path, dirs)
	if err != nil {
		return "", err
	}
	for _, other := range asked.OtherFiles {
		if other, err := realpath.Of(other); err == nil && other == path {
			return "", errors.New("another flag names that file too; choose another name")
		}
	}
	return path, nil
}

// outsideLogDirs returns the absolute path of a file that is to hold records, with no link among its folders.
func outsideLogDirs(path string, dirs []*logdir.Dir) (string, error) {
	// A partition's folder may be a link to a place outside its log dir.
	var kafkas []string
	for _, dir := range dirs {
		folders, _, err := dir.Partitions()
		if err != nil {
			return "", err
		}
		for _, folder := range folders {
			if target, err := filepath.EvalSymlinks(filepath.Join(dir.RealPath(), folder.Folder)); err == nil {
				kafkas = append(kafkas, target)
			}
		}
	}
	if err := outfile.OutsideLogDirs(path, kafkas); err != nil {
		return "", err
	}
	return realpath.InRealFolder(path)
}

// beginBackup comes before the first write. The backup may be nil.
func (r *rewrite) beginBackup(backup *journal.Backup, writer *journal.Writer) error {
	if backup == nil {
		return nil
	}
	r.walker.Source.Log.Warn("the backup will hold what this run removes; guard it, and delete it when you need no undo", "path", backup.Path())
	writer.KeepIn(backup)
	return vfs.Advise(backup.Begin())
}

// endBackup tells of a backup that holds anything, however the run ends. The backup may be nil.
func (r *rewrite) endBackup(backup *journal.Backup, done *outcome) {
	if backup == nil {
		return
	}
	backup.Close()
	if backup.Empty() {
		return
	}
	source := r.walker.Source
	where := fmt.Sprintf("%q", backup.Path())
	if node := source.Dirs[0].NodeID; node != "" {
		where += " of broker " + explain.Text(node)
	}
	source.Run.Report.AddOutOfSight("the backup " + where + ", which still holds what was removed")
	done.backup = backup.Path()
	wiring.Attached(&r.options.Source).Backup.OnKept(backup.Path())
}
