package host

import (
	"cmp"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/kmend/kmend/host/explain"
)

const (
	secretMask = "[secret]"
	// A part of a secret list that is shorter than this would garble every message.
	minSecretPart = 4
)

// reporter stands between what plugins say and what users see.
type reporter struct {
	logger *slog.Logger
	// Processes talk from their start, before their steps and secrets are known.
	known    atomic.Pointer[knowledge]
	observer atomic.Pointer[func(Call)]
}

type knowledge struct {
	steps []*step
	masks func() *strings.Replacer // built on first use, as a long list is slow to sort
}

// learn takes the bound steps and the values of their secret settings. A value
// may be a list, and a plugin may quote what it prints.
func (r *reporter) learn(steps []*step, secrets []string) {
	r.known.Store(&knowledge{steps, sync.OnceValue(func() *strings.Replacer { return newMasks(secrets) })})
}

func newMasks(secrets []string) *strings.Replacer {
	var forms []string
	for _, secret := range secrets {
		forms = append(forms, secret)
		for _, part := range strings.FieldsFunc(secret, func(r rune) bool { return r == ',' || r == '\n' }) {
			if part = strings.TrimSpace(part); len(part) >= minSecretPart {
				forms = append(forms, part)
			}
		}
	}
	for _, form := range forms {
		quoted := strconv.Quote(form)
		forms = append(forms, quoted[1:len(quoted)-1])
	}
	// The replacer prefers earlier pairs, so a secret must come before its own prefix.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		if form != "" {
			pairs = append(pairs, form, secretMask)
		}
	}
	return strings.NewReplacer(pairs...)
}

func (r *reporter) Logger() *slog.Logger { return r.logger }

func (r *reporter) Clean(text string) string {
	if known := r.known.Load(); known != nil {
		text = known.masks().Replace(text)
	}
	return explain.Text(text)
}

func (r *reporter) StepAttrs(id int) []slog.Attr {
	known := r.known.Load()
	if known == nil || id < 0 || id >= len(known.steps) {
		return nil
	}
	s := known.steps[id]
	attrs := []slog.Attr{slog.String("plugin", s.Plugin)}
	if s.Alias != "" {
		attrs = append(attrs, slog.String("step", s.Alias))
	}
	return attrs
}

func (r *reporter) stepLogger(s *step) *slog.Logger {
	return slog.New(r.logger.Handler().WithAttrs(r.StepAttrs(int(s.id))))
}
