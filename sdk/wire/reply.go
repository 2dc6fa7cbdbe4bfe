package wire

import (
	"errors"
	"fmt"
)

// Action is what a plugin did to a record that it did not leave alone.
type Action uint32

// The actions of a reply.
const (
	Replace Action = 1
	Drop    Action = 2
	Fail    Action = 3
	// Retry is a Fail that may pass.
	Retry Action = 4
)

// Change is one entry of a reply.
type Change struct {
	Index  int // of the record in the request
	Action Action
	// Text is the new topic for Replace ("" keeps it), and the reason for Fail and Retry.
	Text string

	// For Replace, each part counts only if its Has field is set.
	HasKey, HasValue, HasHeaders bool
	Key, Value                   []byte
	Headers                      []Header
}

// Apply makes the changes of a Replace to r.
func (c *Change) Apply(r *Record) {
	if c.HasKey {
		r.Key = c.Key
	}
	if c.HasValue {
		r.Value = c.Value
	}
	if c.HasHeaders {
		r.Headers = c.Headers
	}
	if c.Text != "" {
		r.Topic = c.Text
	}
}

// ReplyWriter builds reply frames, reusing its memory from one to the next.
type ReplyWriter struct {
	builder
}

// Reset starts a frame in buf. As with append, a frame that outgrows buf's
// capacity moves elsewhere.
func (w *ReplyWriter) Reset(buf []byte) { w.reset(buf) }

// Add appends a change, cutting its text at [MaxText]. Indexes must rise.
func (w *ReplyWriter) Add(c *Change) {
	var key, value []byte
	var headers []Header
	if c.HasKey {
		key = c.Key
	}
	if c.HasValue {
		value = c.Value
	}
	if c.HasHeaders {
		headers = c.Headers
	}
	d := w.add(replyWidth, key, value, headers)
	for i, has := range [...]bool{c.HasKey, c.HasValue, c.HasHeaders} {
		if !has {
			putInt32(d[8+4*i:], sameLength)
		}
	}
	text := c.Text[:min(len(c.Text), MaxText)]
	w.frame = append(w.frame, text...)
	putInt32(d[20:], c.Index)
	le.PutUint32(d[24:], uint32(c.Action))
	putInt32(d[28:], len(text))
}

// Size returns the bytes written so far.
func (w *ReplyWriter) Size() int { return len(w.frame) + len(w.table) }

// Finish returns the frame.
func (w *ReplyWriter) Finish() []byte { return w.finish(replyWidth) }

// ParseReply checks a whole reply that answers for the given number of records,
// and appends its changes, whose bytes are the frame's, to dst. It trusts
// nothing in the frame, but the frame must not change while it is in use.
func ParseReply(dst []Change, frame []byte, records int) ([]Change, error) {
	v, err := parse(frame, replyWidth)
	if err != nil {
		return nil, err
	}
	// Bodies that cannot overlap keep the memory for headers in step with the frame's size.
	nextIndex, unread := 0, len(v.data)
	lastText := ""
	for i := range v.count {
		d := v.table[i*v.width:][:replyWidth]
		body := v.cursorAt(d[4:])
		if len(body.rest) > unread {
			return nil, errors.New("the records' bodies overlap or are out of order")
		}
		dst = append(dst, Change{})
		c := &dst[len(dst)-1]
		if err := c.read(d, &body, lastText); err != nil {
			return nil, err
		}
		if c.Index < nextIndex || c.Index >= records {
			return nil, fmt.Errorf("index %d is out of order, or not among the %d records answered for", c.Index, records)
		}
		nextIndex, unread = c.Index+1, len(body.rest)
		lastText = c.Text
	}
	return dst, nil
}

// read fills a zero Change. It shares lastText if that is its text too, as a router's topic often is.
func (c *Change) read(d []byte, body *cursor, lastText string) error {
	if err := checkFlags(d); err != nil {
		return err
	}
	c.Index = getInt32(d[20:])
	c.Action = Action(le.Uint32(d[24:]))
	if c.Action < Replace || c.Action > Retry {
		return fmt.Errorf("action %d is unknown", c.Action)
	}
	if n := getInt32(d[8:]); n != sameLength {
		c.HasKey, c.Key = true, body.nullable(n)
	}
	if n := getInt32(d[12:]); n != sameLength {
		c.HasValue, c.Value = true, body.nullable(n)
	}
	if n := getInt32(d[16:]); n != sameLength {
		c.HasHeaders, c.Headers = true, body.appendHeaders(nil, n)
	}
	text := body.take(getInt32(d[28:]))
	if body.bad {
		return errBounds
	}
	if len(text) > MaxText {
		return fmt.Errorf("a text has %d bytes; the limit is %d", len(text), MaxText)
	}
	c.Text = lastText
	if string(text) != lastText {
		c.Text = string(text)
	}
	return nil
}
