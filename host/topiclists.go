package host

import (
	"slices"
	"strings"
)

// TopicList is the setting by which strip-null, like the Java transform, keeps to some topics.
type TopicList struct {
	Step   Step
	Topics []string
	// Alone says that the chain has no other step.
	Alone bool
}

// TopicLists returns the lists that name topics as they are read. A step behind one that may rename topics sees other names.
func (c *Chain) TopicLists() []TopicList {
	var lists []TopicList
	for _, s := range c.steps {
		if s.Plugin == "strip-null" {
			topics := strings.Fields(strings.ReplaceAll(string(s.configure.GetSettings()["topic"]), ",", " "))
			if len(topics) > 0 && !slices.Contains(topics, "*") {
				lists = append(lists, TopicList{Step: s.Step, Topics: topics, Alone: len(c.steps) == 1})
			}
		} else if s.routing == routingUndeclared || s.RenamesTopics() {
			break
		}
	}
	return lists
}
