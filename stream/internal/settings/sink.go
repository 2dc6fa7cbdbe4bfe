package settings

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// RouterAlias is that of the transform which gives a sink its old topic names back.
const RouterAlias = "kmendRouter"

// Sink is what a stream knows of the sink connector that it stands in front of.
type Sink struct {
	Name string
	// Group is where its offsets are, if its file tells.
	Group string
	// Config is its file, as it was.
	Config map[string]string
}

// managedFormats gives the converter for each format of a managed connector.
var managedFormats = map[string]string{
	"JSON": "JsonConverter", "STRING": "StringConverter", "BYTES": "ByteArrayConverter",
	"AVRO": "AvroConverter", "JSON_SR": "JsonSchemaConverter", "PROTOBUF": "ProtobufConverter",
}

// ChainKeys returns the keys of a sink's file that say how to read its records.
func ChainKeys(file map[string]string) map[string]string {
	keys := map[string]string{}
	for converter, managed := range map[string]string{"key.converter": "input.key.format", "value.converter": "input.data.format"} {
		if format := file[managed]; format != "" {
			keys[converter], keys[converter+".schemas.enable"] = cmp.Or(managedFormats[strings.ToUpper(format)], format), "false"
		}
		for key, value := range file {
			if key == converter || strings.HasPrefix(key, converter+".") {
				keys[key] = value
			}
		}
	}
	if tasks := file["tasks.max"]; tasks != "" {
		keys["tasks.max"] = tasks
	}
	return keys
}

// sink reads a sink connector's file. It leaves the sink's topics and name in p
// where p has none, and returns the sink's way to the cluster. Keys that it does
// not take, such as the database's password, are never filled in or shown.
func (p *parser) sink(file map[string]string) (*Sink, client) {
	if file == nil {
		return nil, nil
	}
	f := p.another(file, "--for-sink: ")
	s := &Sink{Name: f.take("name"), Group: f.take(consumerPrefix + "group.id"), Config: file}
	if _, managed := file["kafka.api.key"]; s.Group == "" && s.Name != "" && !managed && file["kafka.auth.mode"] == "" {
		s.Group = "connect-" + s.Name
	}
	if slices.Contains(list(file["transforms"]), RouterAlias) {
		f.faultf("this file already reads kmend's output, as it has the transform %s; give the sink's file from before the cut-over", RouterAlias)
	}
	if p.left["topics"] == "" && p.left["topics.regex"] == "" {
		p.left["topics"], p.left["topics.regex"] = file["topics"], file["topics.regex"]
	}
	p.left["name"] = cmp.Or(p.left["name"], file["name"])

	var left []string
	for _, key := range slices.Sorted(maps.Keys(file)) {
		if first, _, _ := strings.Cut(key, "."); slices.Contains([]string{"transforms", "predicates", "errors"}, first) {
			left = append(left, first)
		}
	}
	if len(left) > 0 {
		p.noticef("the sink's own settings for %s stay with the sink; kmend does not apply them", strings.Join(slices.Compact(left), ", "))
	}
	return s, f.takeClient(consumerPrefix, slices.DeleteFunc(slices.Clone(connectionKeys), func(key string) bool { return key == "client.id" })).over(f.managed())
}

// managed reads a managed connector's credentials. An export shows stars for them.
func (p *parser) managed() client {
	c, key, secret := client{}, p.take("kafka.api.key"), p.take("kafka.api.secret")
	if endpoint := p.take("kafka.endpoint"); endpoint != "" {
		c[serversKey] = endpoint
	}
	if key != "" {
		c["security.protocol"], c["sasl.mechanism"] = "SASL_SSL", "PLAIN"
	}
	if strings.Trim(key, "*") != "" && strings.Trim(secret, "*") != "" {
		c["sasl.username"], c["sasl.password"] = key, secret
	} else if key != "" {
		p.noticef("the sink's kafka.api.secret is hidden, so the credentials must come from --command-config")
	}
	return c
}
