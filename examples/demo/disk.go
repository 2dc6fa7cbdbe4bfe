package main

import (
	"context"
	"embed"
	"fmt"
	"os"
	"path/filepath"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// logDir was written by Kafka 4.4.0 and its Java producer: one gzip batch of
// five invented orders.
//
//go:embed all:logdir
var logDir embed.FS

const (
	leakedKey = "sk_test_4f9a1c7e2b8d6035e1" // invented; offset 3 holds it
	exitFound = 3
)

// onDisk mends a copy of logDir, which it puts into the folder tmp.
func (d demo) onDisk(ctx context.Context, tmp, leak string) error {
	d.heading("3. On disk: the leaked key, and the same NULs, in a stopped broker's segment")
	if err := os.CopyFS(tmp, logDir); err != nil {
		return err
	}
	dir := filepath.Join(tmp, "logdir")
	segment := filepath.Join(dir, "orders-0", "00000000000000000000.log")

	before, size, err := readSegment(segment)
	if err != nil {
		return err
	}
	d.show(fmt.Sprintf("Before, in a gzip segment of %d bytes:", size), before, nil)

	for _, step := range []struct {
		code int
		args []string
	}{
		{exitFound, []string{"scan", "--data-dir", dir, "--secret-file", leak}},
		{0, []string{"rewrite", "--data-dir", dir, "--secret-file", leak}},
		{0, []string{"scan", "--data-dir", dir, "--secret-file", leak}},
		{0, []string{"rewrite", "--data-dir", dir, "--topic", "orders", "--updater", "strip-null"}},
	} {
		if err := d.command(ctx, step.code, step.args...); err != nil {
			return err
		}
	}

	after, size, err := readSegment(segment)
	if err != nil {
		return err
	}
	d.show(fmt.Sprintf("After, in the same segment of %d bytes, with its CRC checked:", size), after, before)
	fmt.Println()
	return nil
}

// readSegment decodes a segment as a client decodes a fetch: both hold the same batches.
func readSegment(path string) (records []*kgo.Record, size int, err error) {
	batches, err := os.ReadFile(path)
	if err != nil {
		return nil, 0, err
	}
	fetched, _ := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{},
		&kmsg.FetchResponseTopicPartition{RecordBatches: batches}, kgo.DefaultDecompressor(), nil)
	return fetched.Records, len(batches), fetched.Err
}
