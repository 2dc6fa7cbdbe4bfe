package main

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/kmend/kmend/sdk"
)

type regexRouter struct {
	Regex       string `key:"regex,required" help:"A pattern for a topic's whole name."`
	Replacement string `key:"replacement,required" help:"The new name, with $1 or ${name} for the pattern's groups."`

	pattern, whole *regexp.Regexp
	template       string
	from, to       string // the last topic, which the next record likely has too
}

func (p *regexRouter) Validate() (err error) {
	if p.pattern, err = regexp.Compile(p.Regex); err == nil {
		p.whole, err = regexp.Compile(`^(?:` + p.Regex + `)$`)
	}
	if err != nil {
		return fmt.Errorf("regex: %w (the syntax is RE2, without lookaround or backreferences)", err)
	}
	p.template, err = goTemplate(p.Replacement, p.pattern)
	return err
}

// goTemplate respells Java's replacement, in which $1_x is a group and then text.
func goTemplate(java string, pattern *regexp.Regexp) (string, error) {
	var out strings.Builder
	for i := 0; i < len(java); i++ {
		c, rest := java[i], java[i+1:]
		switch name, _, closed := strings.Cut(strings.TrimPrefix(rest, "{"), "}"); {
		case c == '\\' && rest != "":
			out.WriteString(strings.ReplaceAll(rest[:1], "$", "$$"))
			i++
		case c != '$' && c != '\\':
			out.WriteByte(c)
		case strings.HasPrefix(rest, "{") && closed && pattern.SubexpIndex(name) > 0:
			out.WriteString("${" + name + "}")
			i += len(name) + len("{}")
		default:
			// Java takes as many digits as name a group.
			group, digits := 0, 0
			for digits < len(rest) && '0' <= rest[digits] && rest[digits] <= '9' && 10*group+int(rest[digits]-'0') <= pattern.NumSubexp() {
				group, digits = 10*group+int(rest[digits]-'0'), digits+1
			}
			if digits == 0 {
				return "", fmt.Errorf("replacement: at character %d, it ends in a backslash or names a group that regex lacks", i+1)
			}
			fmt.Fprintf(&out, "${%d}", group)
			i += digits
		}
	}
	return out.String(), nil
}

func (*regexRouter) RenamesTopics() bool { return true }

func (p *regexRouter) Mend(_ context.Context, r *sdk.Record) error {
	if topic := r.Topic(); topic != p.from {
		// As in Connect, the first match is replaced, which may be less than the whole name.
		if p.from, p.to = topic, topic; p.whole.MatchString(topic) {
			m := p.pattern.FindStringSubmatchIndex(topic)
			p.to = string(p.pattern.ExpandString([]byte(topic[:m[0]]), p.template, topic, m)) + topic[m[1]:]
		}
	}
	r.SetTopic(p.to)
	return nil
}

type timestampRouter struct {
	TopicFormat     string `key:"topic.format" help:"The new name, with ${topic} and ${timestamp}."`
	TimestampFormat string `key:"timestamp.format" help:"The time in UTC, in the letters of Java's SimpleDateFormat."`

	format dateFormat
}

func (p *timestampRouter) Validate() (err error) {
	if p.format, err = parseDateFormat(p.TimestampFormat); err != nil {
		return fmt.Errorf("timestamp.format: %w", err)
	}
	return nil
}

func (*timestampRouter) RenamesTopics() bool { return true }

func (p *timestampRouter) Mend(_ context.Context, r *sdk.Record) error {
	when := r.Origin().Time
	if when.IsZero() {
		return errors.New("the record has no timestamp to route it by")
	}
	r.SetTopic(strings.ReplaceAll(strings.ReplaceAll(p.TopicFormat, "${topic}", r.Topic()), "${timestamp}", p.format.text(when.UTC())))
	return nil
}
