// Command packaging packs a staged tree, which holds bin and share, into the
// files of a release. The Makefile runs it at the repository's root.
//
// It is a module of its own, so that plugin authors do not inherit its libraries.
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	summary = "Mend bad records in Apache Kafka, in flight and on disk"
	license = "Apache-2.0"
)

// release is one version for one platform.
type release struct {
	version, os, arch string
	date              time.Time // of every file
	files             []file
}

func (r release) name() string { return "kmend_" + r.version + "_" + r.os + "_" + r.arch }

type format struct {
	suffix    string
	linuxOnly bool
	write     func(release, io.Writer) error
}

var formats = map[string]format{
	"archive": {".tar.gz", false, writeArchive},
	"deb":     {".deb", true, writeDeb},
	"rpm":     {".rpm", true, writeRPM},
	"image":   {".image.tar", true, writeImage},
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "packaging:", err)
		os.Exit(1)
	}
}

func run() error {
	version := flag.String("version", "", "the `version` that the programs were built as")
	platform := flag.String("platform", "", "the `OS_ARCH` that they were built for")
	tree := flag.String("tree", "", "the `folder` to pack")
	out := flag.String("out", "", "the `folder` to write to")
	flag.Parse()

	seconds, err := strconv.ParseInt(os.Getenv("SOURCE_DATE_EPOCH"), 10, 64)
	if err != nil {
		return fmt.Errorf("SOURCE_DATE_EPOCH: %w", err)
	}
	r := release{version: *version, date: time.Unix(seconds, 0).UTC()}
	r.os, r.arch, _ = strings.Cut(*platform, "_")
	if r.files, err = listTree(*tree); err != nil {
		return err
	}
	for _, name := range flag.Args() {
		f, known := formats[name]
		if !known {
			return fmt.Errorf("there is no format %q", name)
		}
		if f.linuxOnly && r.os != "linux" {
			return fmt.Errorf("%s is for Linux only; add PLATFORM=linux_%s", name, r.arch)
		}
		path := filepath.Join(*out, r.name()+f.suffix)
		if err := create(path, r, f); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		fmt.Println("Wrote", path)
	}
	return nil
}

// create leaves no file behind if it fails, lest half a package be published.
func create(path string, r release, f format) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	w := bufio.NewWriter(out)
	if err := errors.Join(f.write(r, w), w.Flush(), out.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
