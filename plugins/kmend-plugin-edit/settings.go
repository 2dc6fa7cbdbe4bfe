package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
	"github.com/kmend/kmend/sdk/textfile"
)

const (
	maxFileSize = 1 << 20
	minKeySize  = 16
)

// setting is a text whose statements or expression name paths.
type setting struct {
	text    string
	isGiven bool
	// Paths is exported so that the SDK finds it. The SDK then reports the paths that
	// never match, and enforces --strict-paths.
	Paths []payload.Fields
	roots []root // of each of the Paths
}

func (s *setting) UnmarshalText(text []byte) error {
	s.text = string(text)
	s.isGiven = true
	return nil
}

func (s *setting) MarshalText() ([]byte, error) { return []byte(s.text), nil }

func (s *setting) watch(r root, fields payload.Fields) {
	if len(fields.Paths()) > 0 {
		s.Paths = append(s.Paths, fields)
		s.roots = append(s.roots, r)
	}
}

func (p *edit) Validate() error {
	switch {
	case p.Do.text != "" && p.File.text != "":
		return errors.New("do and file are both set; give the statements in one of them")
	case p.Do.text == "" && p.File.text == "":
		return errors.New(`there are no statements; give them as do, such as 'do=value.mail = lower(it)', or name a file of them as file`)
	case p.When.isGiven && strings.TrimSpace(p.When.text) == "":
		// It may be a shell's variable that was not set, and the statements would then hit every record.
		return errors.New("when is empty; give a condition, or leave the setting out to edit every record")
	}
	if p.KeyFile != "" {
		p.machine.hmac = hmacWith(&p.key)
	}
	if p.When.isGiven {
		s, err := newSource("when", p.When.text)
		if err != nil {
			return err
		}
		if p.when, err = compileExpression(&p.machine, s, s.trim(span{0, len(s.text)}), forWhen); err != nil {
			return err
		}
		p.triggers = triggersOf(p.when)
	}
	if p.Do.text == "" {
		return nil
	}
	return p.compile(&p.Do, "do", p.Do.text)
}

// compile takes the statements of do or file.
func (p *edit) compile(from *setting, name, text string) (err error) {
	if p.actions, err = compileStatements(&p.machine, name, text); err != nil {
		return err
	}
	if len(p.actions) == 0 {
		return fmt.Errorf("%s holds no statement; write one, such as value.mail = lower(it)", name)
	}
	if p.when != nil {
		p.watchReads(&p.When, p.when)
	}
	var targets []path
	for _, a := range p.actions {
		targets = append(targets, a.target)
	}
	for _, a := range p.actions {
		if a.value != nil {
			p.watchReads(from, a.value)
		}
		if a.target.root <= inKey && !a.adds() {
			from.watch(a.target.root, a.fields)
		} else if a.target.root <= inKey {
			a.newField = &newField{setting: from, others: targets}
		}
	}
	p.watched = slices.Concat(p.When.Paths, from.Paths)
	return nil
}

// watchReads leaves out a field that is tested for nil and then added: no record need have it.
func (p *edit) watchReads(s *setting, e *expression) {
	for _, r := range e.reads {
		for i, read := range r.paths {
			isAdded := slices.ContainsFunc(p.actions, func(a *action) bool { return a.adds() && a.target.equal(read) })
			if !isAdded || !r.mayBeMissing[i] {
				s.watch(read.root, r.fields[i])
			}
		}
	}
}

func (p *edit) ValidateFormats(empty *sdk.Record) error {
	p.formats = empty
	for _, s := range []*setting{&p.When, &p.Do, &p.File} {
		for i, fields := range s.Paths {
			if err := s.roots[i].part(empty).CheckPaths(fields); err != nil {
				return err
			}
		}
	}
	for _, a := range p.actions {
		if a.target.root > inKey {
			continue
		}
		if err := a.target.root.part(empty).CheckPaths(a.fields); err != nil {
			return err
		}
		format := empty.Origin().ValueFormat
		if a.target.root == inKey {
			format = empty.Origin().KeyFormat
		}
		if err := a.target.root.part(empty).CheckNewSchema(); err != nil && a.needsNewSchema(format) {
			return &failure{a.source, a.at, err}
		}
	}
	return nil
}

func (p *edit) Open(context.Context) error {
	if p.KeyFile != "" {
		if err := p.readKey(); err != nil {
			return fmt.Errorf("hmac.key.file %q: %w", p.KeyFile, err)
		}
	}
	if p.File.text == "" {
		return nil
	}
	text, err := textfile.Read(p.File.text, maxFileSize)
	if err == nil {
		text, err = textfile.Decode(text)
	}
	if err != nil {
		return fmt.Errorf("file %q: %w", p.File.text, err)
	}
	p.noteLoaded(text)
	if err := p.compile(&p.File, "file", string(text)); err != nil || p.formats == nil {
		return err
	}
	return p.ValidateFormats(p.formats)
}

// readKey takes the file's text without the spaces and line ends around it, so that the editor that saved it does not matter.
func (p *edit) readKey() error {
	raw, err := textfile.Read(p.KeyFile, maxFileSize)
	if err != nil {
		return err
	}
	text, err := textfile.Decode(raw)
	if err != nil {
		return err
	}
	p.key = bytes.TrimSpace(text)
	if len(p.key) < minKeySize {
		return fmt.Errorf("a key of under %d bytes can be guessed; make one with: openssl rand -hex 32", minKeySize)
	}
	p.noteLoaded(p.key)
	return nil
}

func (p *edit) noteLoaded(content []byte) {
	digest := sha256.Sum256(content)
	p.loaded = append(p.loaded, digest[:]...)
}
