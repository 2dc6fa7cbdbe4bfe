package sdk

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/kmend/kmend/sdk/internal/pathuse"
	"github.com/kmend/kmend/sdk/internal/settings"
	"github.com/kmend/kmend/sdk/wire/pb"
)

// declareAll describes specs for the host, or returns every mistake in them.
func declareAll(specs []Spec) ([]*pb.Plugin, error) {
	if len(specs) == 0 {
		return nil, errors.New("no Spec was given")
	}
	var (
		declared []*pb.Plugin
		mistakes []error
	)
	for _, spec := range specs {
		p, err := declare(spec)
		if err != nil {
			mistakes = append(mistakes, fmt.Errorf("plugin %q: %w", spec.Name, err))
		}
		declared = append(declared, p)
	}
	return declared, errors.Join(mistakes...)
}

func declare(spec Spec) (*pb.Plugin, error) {
	_, fields, err := settings.Declare(append([]string{spec.Name}, spec.Aliases...), spec.New)
	if err != nil {
		return nil, err
	}
	p := &pb.Plugin{Name: spec.Name, Version: spec.Version, Summary: spec.Summary, Aliases: spec.Aliases}
	for _, s := range fields {
		p.Settings = append(p.Settings, &pb.Setting{
			Key: s.Key, Type: s.Type, Help: s.Help, Required: s.Required, Secret: s.Secret,
			DefaultValue: validText(s.Text()), Paths: pathuse.IsList(s.Value()),
		})
	}
	return p, nil
}

// declareOpened returns what a step says of itself once it is open.
func declareOpened(plugin Plugin) *pb.StepResponse {
	response := &pb.StepResponse{}
	if triggered, ok := plugin.(Triggered); ok {
		for _, trigger := range triggered.Triggers() {
			response.Triggers = append(response.Triggers, []byte(trigger))
		}
	}
	if router, ok := plugin.(Router); ok {
		response.RenamesTopics = new(router.RenamesTopics())
	}
	if decompressing, ok := plugin.(Decompressing); ok {
		response.Decompression = pb.Decompression(decompressing.Decompression())
	}
	if loader, ok := plugin.(Loader); ok {
		if loaded := loader.Loaded(); loaded != nil {
			digest := sha256.Sum256(loaded)
			response.LoadedDigest = digest[:]
		}
	}
	return response
}

// validText makes a string fit for Protobuf, which refuses invalid UTF-8.
func validText(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }
