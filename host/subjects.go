package host

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/kmend/kmend/host/explain"
	"github.com/kmend/kmend/host/internal/catalog"
	"github.com/kmend/kmend/host/internal/registry"
	"github.com/kmend/kmend/sdk/wire"
)

// The strategies under which kmend can tell an output's subject. Reading needs none.
const (
	topicNameStrategy       = "TopicNameStrategy"
	recordNameStrategy      = "RecordNameStrategy"
	topicRecordNameStrategy = "TopicRecordNameStrategy"
	// Apicurio's, other than its default.
	simpleTopicIDStrategy = "SimpleTopicIdStrategy"
	topicRecordIDStrategy = "TopicRecordIdStrategy"
)

// subjectStrategy takes a converter's own keys. AssociatedNameStrategy counts as the
// strategy that it falls back to, since an output that kmend has made has no association.
func subjectStrategy(own map[string]string, side string) string {
	if class := own["apicurio.registry.artifact-resolver-strategy"]; class != "" && own["schema.registry.url"] == "" {
		return catalog.SimpleName(class)
	}
	strategy := cmp.Or(catalog.SimpleName(own[side+".subject.name.strategy"]), "AssociatedNameStrategy")
	if strategy != "AssociatedNameStrategy" {
		return strategy
	}
	switch strings.ToUpper(own["subject.name.strategy.fallback.type"]) {
	case "", "TOPIC":
		return topicNameStrategy
	case "RECORD":
		return recordNameStrategy
	}
	return strategy
}

// subject returns a topic's subject under TopicNameStrategy.
func (s *side) subject(topic string) string { return topic + "-" + s.name }

// subjectFor returns the subject of a schema in a topic, given its record's name, without a context. The consumers of Apicurio and AWS Glue ask
// only by id. So there, a strategy or a fixed name that would lead to the input's own subject gives way to the topic's name.
func (s *side) subjectFor(topic, name string) (string, error) {
	switch {
	case s.client.Knows(registry.GlueVersion) && s.name == "value":
		return topic, nil
	case s.client.Knows(registry.GlueVersion):
		return s.subject(topic), nil
	case s.client.Knows(registry.GlobalID):
		return s.artifactFor(topic, name), nil
	case s.strategy == topicNameStrategy:
		return s.subject(topic), nil
	case s.strategy != recordNameStrategy && s.strategy != topicRecordNameStrategy:
		return "", explain.Usagef("kmend cannot tell the subject for a new schema under the strategy %q of %s.converter; "+
			"use %s, %s or %s", s.strategy, s.name, topicNameStrategy, recordNameStrategy, topicRecordNameStrategy)
	case name == "":
		return "", explain.Usagef("the schema of the %[1]s is no record with a name, which %[2]s needs; "+
			"name it with SetSchemaMetadata, or give %[1]s.converter another strategy", s.name, s.strategy)
	case s.strategy == topicRecordNameStrategy:
		return topic + "-" + name, nil
	}
	return name, nil
}

func (s *side) artifactFor(topic, recordName string) string {
	dot := strings.LastIndexByte(recordName, '.')
	switch {
	case s.strategy == simpleTopicIDStrategy && s.name == "value":
		return registry.Artifact(s.group, topic)
	case s.strategy == topicRecordIDStrategy && recordName != "":
		return registry.Artifact(cmp.Or(s.group, recordName[:max(dot, 0)]), topic+"-"+recordName[dot+1:])
	}
	return registry.Artifact(s.group, s.subject(topic))
}

// recordName returns an Avro record's full name or a JSON Schema's title, and otherwise "".
func recordName(described *wire.Schema) string {
	root := gjson.Parse(described.Source)
	if described.Encoding == wire.JSON {
		return root.Get("title").Str
	}
	name, namespace := root.Get("name").Str, root.Get("namespace").Str
	if name == "" || namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

// shownSubject returns a subject for a message. A plugin may have made a topic's name or a schema's from
// a record's content, so such a name gives way to a placeholder. isNewName says that of the schema's.
func (s *Schemas) shownSubject(side *side, subject, from, to, name string, isNewName bool) string {
	shownTopic, shownName := to, name
	if to != from && s.hasRouted.Load() {
		shownTopic = "<topic>"
	}
	if isNewName {
		shownName = "<name>"
	}
	// The caller has got a subject from both names, so neither call fails.
	plain, _ := side.subjectFor(to, name)
	if shown, _ := side.subjectFor(shownTopic, shownName); shown != plain {
		return explain.Text(shown)
	}
	return explain.Text(subject)
}
