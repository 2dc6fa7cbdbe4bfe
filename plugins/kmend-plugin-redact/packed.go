package main

import (
	"errors"

	"github.com/kmend/kmend/sdk"
)

func (*redact) Decompression() sdk.Decompression { return sdk.DecompressAll }

func (*erase) Decompression() sdk.Decompression { return sdk.DecompressWhole }

// checkInsideValue fails a match in a compressed part of the value, since no path tells whether that part is meant.
func (p *redact) checkInsideValue(r *sdk.Record) error {
	for _, h := range r.Headers {
		if content, _ := h.Value.Get(); h.Name == "kmend.inside.value" && p.matcher.Match(content) {
			return errors.New("the value has a match in a compressed part, where no path leads; leave out fields to mask it")
		}
	}
	return nil
}
