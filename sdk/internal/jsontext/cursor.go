package jsontext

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

// Member is Name that also returns the name's text, as [Decode] gives it.
func (c *Cursor) Member() (spelled, name []byte) {
	b, start := c.Text, c.Pos+1
	end := plainEnd(b, start)
	if b[end] != '"' {
		spelled = c.Name()
		return spelled, Decode(spelled)
	}
	c.Pos = skipSpace(b, skipSpace(b, end+1)+1)
	return b[start:end], b[start:end]
}

// Quoted moves past a string, and returns what stands between its quotes.
func (c *Cursor) Quoted() []byte {
	b, start := c.Text, c.Pos+1
	end := plainEnd(b, start)
	for b[end] != '"' {
		end = plainEnd(b, end+len(`\"`))
	}
	c.Pos = end + 1
	return b[start:end]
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
		b, end := c.Text, start
		for end < len(b) && !endsScalar(b[end]) {
			end++
		}
		c.Pos = end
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
