package main

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

type stripNull struct {
	Topics      []string       `key:"topic" help:"The topic to clean, or a comma list. Empty or * means all."`
	Fields      payload.Fields `key:"fields" help:"Paths in the value to clean, such as after.note or users.*.mail. Empty or * means all."`
	Target      target         `key:"target" help:"The character to replace: itself, \\uXXXX or NULL_CHAR."`
	Replacement replacement    `key:"replacement" help:"What takes its place; \\uXXXX writes any character. Empty removes it."`
	Escapes     bool           `key:"escapes" help:"Also replace the six letters \\uXXXX of the target where they stand in the text, as in JSON held in a string."`
	Keys        bool           `key:"keys" help:"Also clean the whole key. Keys that differ only by the target become equal."`
	Debug       string         `key:"debug" help:"Ignored; accepted for the Java transform's files."`

	stripper *stripper
	warned   bool
	passed   map[string]bool // topics that were left alone
}

func (p *stripNull) Validate() error {
	if err := checkTopics(p.Topics); err != nil {
		return err
	}
	with := string(p.Replacement)
	if strings.ContainsRune(with, rune(p.Target)) {
		return errors.New("replacement holds the target, which would then remain; choose another")
	}
	if p.Escapes && len(with) > 1 && strings.Contains(with, `\`) {
		return errors.New("with escapes=true, a replacement with a backslash in it could spell the target again; choose another")
	}
	p.stripper = newStripper(rune(p.Target), with, p.Escapes)
	return nil
}

// Triggers has none with fields, whose paths must meet records for a misspelt one to be noticed.
func (p *stripNull) Triggers() []string {
	if paths, _ := p.Fields.MarshalText(); p.Keys || len(paths) > 0 && string(paths) != "*" {
		return nil
	}
	return []string{`\`, p.stripper.target} // every other spelling has an escape
}

func (p *stripNull) ValidateFormats(empty *sdk.Record) error {
	return payload.Value(empty).CheckPaths(p.Fields)
}

func (p *stripNull) Mend(ctx context.Context, r *sdk.Record) error {
	if !p.selects(ctx, r.Topic()) {
		p.Fields.PassOver()
		return nil
	}
	// The value plays no part in the new key, so that a tombstone still deletes its row.
	if p.Keys {
		old := r.Key
		if err := p.clean(ctx, r, "key", payload.Key(r), payload.Fields{}); err != nil {
			return err
		}
		if !p.warned && !r.Key.Equal(old) {
			p.warned = true
			logger(ctx, r).Warn("changed a key: it may now collide with another, and compaction or an upsert would keep only one of them; " +
				`a replacement that no key holds, such as \uFFFD, keeps them apart`)
		}
	}
	return p.clean(ctx, r, "value", payload.Value(r), p.Fields)
}

func (p *stripNull) clean(ctx context.Context, r *sdk.Record, name string, part payload.Part, fields payload.Fields) error {
	if !p.stripper.mayBeIn(part, fields) {
		return nil
	}
	edit := p.stripper.edit
	if sdk.Logger(ctx).Enabled(ctx, slog.LevelDebug) {
		edit = func(s *payload.String) error {
			if p.stripper.stripString(s) {
				logger(ctx, r).Debug("replaced the target", "part", name, "path", s.Path())
			}
			return nil
		}
	}
	err := part.EditStrings(fields, edit)
	if err != nil || p.Target != 0 || !p.stripper.mayBeIn(part, fields) {
		return err
	}
	// Outside strings no replacement would be valid JSON, so there a NUL is always removed.
	if err := part.RemoveStrayNULs(fields); err != nil {
		return err
	}
	// Only NUL leaves names too: a sink refuses it there as well, while a change to
	// any other character would rename fields that consumers look for.
	return part.EditNames(fields, p.stripper.edit)
}

func logger(ctx context.Context, r *sdk.Record) *slog.Logger {
	o := r.Origin()
	return sdk.Logger(ctx).With("topic", o.Topic, "partition", o.Partition, "offset", o.Offset)
}
