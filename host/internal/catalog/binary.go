package catalog

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/kmend/kmend/host/internal/proc"
	"github.com/kmend/kmend/sdk/wire/pb"
)

const parallelStarts = 8

// Binary is a file that should serve plugins.
type Binary struct {
	Path string
	// Err says why it serves none, reading on from its path.
	Err     error
	Plugins []*pb.Plugin
	// Process is the one that described the plugins. The caller stops or keeps it.
	Process *proc.Process

	file fs.FileInfo
	sum  string // its SHA-256, once asked for
}

// Describe starts every binary that may be sound, to learn its plugins.
func Describe(ctx context.Context, binaries []*Binary, options proc.Options) {
	var group errgroup.Group
	group.SetLimit(parallelStarts)
	for _, b := range binaries {
		if b.Err != nil {
			continue
		}
		group.Go(func() error {
			if b.Process, b.Err = b.Start(ctx, options); b.Err == nil {
				b.Plugins = b.Process.Plugins
			}
			return nil
		})
	}
	_ = group.Wait() // each binary holds its own error
}

// ErrReplaced means that a binary is no longer the file that was found.
var ErrReplaced = errors.New("was replaced or removed during the run; start kmend again, so that one version mends all records")

// Start runs another process of the binary.
func (b *Binary) Start(ctx context.Context, options proc.Options) (*proc.Process, error) {
	now, err := os.Stat(b.Path)
	if err != nil || !os.SameFile(now, b.file) || now.Size() != b.file.Size() || !now.ModTime().Equal(b.file.ModTime()) {
		return nil, ErrReplaced
	}
	return proc.Start(ctx, b.Path, options)
}
