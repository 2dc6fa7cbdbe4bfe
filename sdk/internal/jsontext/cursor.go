package jsontext

import "bytes"

// Cursor moves forward through a text that passed Validate.
type Cursor struct {
	Text []byte
	Pos  int
}

// Peek returns the first byte of the value at the cursor.
func (c *Cursor) Peek() byte { return c.Text[c.Pos] }

// Next moves to the next member or element, or past the closing bracket, when it
// reports false. The cursor is at an opening bracket, or after a value inside.
// The first call for each container passes first.
func (c *Cursor) Next(first bool) bool {
	if first {
		c.Pos++
	}
	c.Pos = skipSpace(c.Text, c.Pos)
	switch c.Peek() {
	case '}', ']':
		c.Pos++
		return false
	case ',':
		c.Pos = skipSpace(c.Text, c.Pos+1)
	}
	return true
}

// Name moves from a member's name to its value, and returns the name as it is
// spelled between its quotes.
func (c *Cursor) Name() []byte {
	name := c.Quoted()
	c.Pos = skipSpace(c.Text, skipSpace(c.Text, c.Pos)+1)
	return name
}

// Quoted moves past a string, and returns what stands between its quotes.
func (c *Cursor) Quoted() []byte {
	b, start := c.Text, c.Pos+1
	for end := start; ; end++ {
		end += bytes.IndexByte(b[end:], '"')
		run := end
		for b[run-1] == '\\' {
			run--
		}
		if (end-run)%2 == 0 {
			c.Pos = end + 1
			return b[start:end]
		}
	}
}

// Skip moves past a value, and returns its text.
func (c *Cursor) Skip() []byte {
	start := c.Pos
	switch c.Peek() {
	case '"':
		c.Quoted()
	case '{', '[':
		c.skipContainer()
	default:
		for c.Pos < len(c.Text) && !endsScalar(c.Peek()) {
			c.Pos++
		}
	}
	return c.Text[start:c.Pos]
}

func (c *Cursor) skipContainer() {
	for depth := 0; ; {
		switch c.Peek() {
		case '"':
			c.Quoted()
			continue
		case '{', '[':
			depth++
		case '}', ']':
			depth--
		}
		if c.Pos++; depth == 0 {
			return
		}
	}
}

func endsScalar(c byte) bool { return c == ',' || c == '}' || c == ']' || isSpace(c) }
