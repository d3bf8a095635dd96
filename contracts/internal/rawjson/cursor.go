package rawjson

import "encoding/json"

// Cursor walks a text that has passed Scan, and checks nothing. A copy of it goes on from the same place.
type Cursor struct {
	text   []byte
	offset int
}

// NewCursor is at the start of text.
func NewCursor(text []byte) Cursor { return Cursor{text: text} }

// Offset is how much of the text lies behind the cursor.
func (c *Cursor) Offset() int { return c.offset }

// Peek returns the first byte of the next name, value or closing bracket.
func (c *Cursor) Peek() byte {
	for {
		if b := c.text[c.offset]; b > ' ' && b != ',' && b != ':' {
			return b
		}
		c.offset++
	}
}

// Enter moves into the object or array that comes next.
func (c *Cursor) Enter() {
	c.Peek()
	c.offset++
}

// More reports whether the object or array has anything left, and leaves it if not.
func (c *Cursor) More() bool {
	if b := c.Peek(); b != ']' && b != '}' {
		return true
	}
	c.offset++
	return false
}

// Next moves past a name or a whole value, and returns it as it is written.
func (c *Cursor) Next() []byte {
	first := c.Peek()
	start := c.offset
	switch first {
	case '"':
		c.offset = endOfString(c.text, start)
	case '{', '[':
		c.offset = endOfContainer(c.text, start)
	default:
		for b := first; b > ' ' && b != ',' && b != ']' && b != '}'; b = at(c.text, c.offset) {
			c.offset++
		}
	}
	return c.text[start:c.offset]
}

func endOfString(text []byte, i int) int {
	for i++; text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i + 1
}

func endOfContainer(text []byte, i int) int {
	for depth := 0; ; i++ {
		switch text[i] {
		case '"':
			i = endOfString(text, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
}

// Decode moves past a value, and returns it as encoding/json would, with numbers as json.Number.
func (c *Cursor) Decode() any {
	switch c.Peek() {
	case '{':
		members := map[string]any{}
		for c.Enter(); c.More(); {
			name := string(Unquote(c.Next()))
			members[name] = c.Decode()
		}
		return members
	case '[':
		items := []any{}
		for c.Enter(); c.More(); {
			items = append(items, c.Decode())
		}
		return items
	}
	switch text := c.Next(); text[0] {
	case '"':
		return string(Unquote(text))
	case 't', 'f':
		return text[0] == 't'
	case 'n':
		return nil
	default:
		return json.Number(text)
	}
}
