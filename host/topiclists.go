package host

// TopicList names the topics that a step is limited to. The step passes on the records of all others as they are.
type TopicList struct {
	Step   Step
	Topics []string
}

// TopicLists returns the lists of the steps that are known to be limited to some topics. It leaves
// out the steps behind one that may rename topics, because those see other names than were read.
func (c *Chain) TopicLists() []TopicList {
	var lists []TopicList
	for _, s := range c.steps {
		if topics, isStripNull := s.topicsOfStripNull(); isStripNull {
			if topics != nil {
				lists = append(lists, TopicList{Step: s.Step, Topics: topics})
			}
		} else if s.routing == routingUndeclared || s.RenamesTopics() {
			break
		}
	}
	return lists
}
