// Command kmend-plugin-route-by-field drops or routes records by a field's value.
//
// It shows a setting with a type of its own, checking settings against one
// another, reading a field, and declaring that it routes. It is for streams: on
// disk, records cannot move.
package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/payload"
)

type routeByField struct {
	Field  payload.Fields `key:"field,required" help:"The path of the field that decides."`
	Routes []route        `key:"routes" help:"Pairs of VALUE=TOPIC."`
	Drop   []string       `key:"drop" help:"Values whose records are left out."`
}

type route struct{ value, topic string }

// UnmarshalText lets a route be a setting. A slice of them is a comma list.
func (r *route) UnmarshalText(text []byte) error {
	value, topic, _ := strings.Cut(string(text), "=")
	if *r = (route{strings.TrimSpace(value), strings.TrimSpace(topic)}); r.topic == "" {
		return errors.New("write it as VALUE=TOPIC")
	}
	return nil
}

// Validate runs before any record is read.
func (p *routeByField) Validate() error {
	values := slices.Clone(p.Drop)
	for _, r := range p.Routes {
		if slices.Contains(values, r.value) {
			return fmt.Errorf("%q is listed twice in routes and drop; keep one", r.value)
		}
		values = append(values, r.value)
	}
	if len(values) == 0 {
		return errors.New("set routes, drop or both")
	}
	return nil
}

// RenamesTopics tells a stream that it has outputs which only the records reveal.
func (p *routeByField) RenamesTopics() bool { return len(p.Routes) > 0 }

// Mend leaves alone a record that lacks the field. So a tombstone does not follow its key's earlier records.
func (p *routeByField) Mend(_ context.Context, r *sdk.Record) error {
	return payload.Value(r).EditFields(p.Field, func(f *payload.Field) error {
		text, _, ok := f.Text()
		if ok && slices.Contains(p.Drop, text) {
			r.Drop()
		}
		for _, route := range p.Routes {
			if ok && route.value == text {
				r.SetTopic(route.topic)
			}
		}
		return nil
	})
}

var spec = sdk.Spec{
	Name: "route-by-field", Version: "1.0.0", Summary: "Drops or routes records by a field's value.",
	New: func() sdk.Plugin { return new(routeByField) },
}

func main() { sdk.Serve(spec) }
