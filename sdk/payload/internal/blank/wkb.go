package blank

import (
	"encoding/binary"
	"errors"
)

var errGeometry = errors.New("is a geometry in a form that kmend cannot read, so no blank is known to be valid")

// copyGeometry copies a geometry in well-known binary, or in PostGIS's extension of
// that, without its coordinates. Its types and counts stay, as a column may require them.
func copyGeometry(blank, old []byte) error {
	c := geometryCopier{from: old, to: blank}
	// A collection is followed by its members, so a count of those still to come replaces recursion.
	for pending := uint64(1); pending > 0 && !c.failed; pending-- {
		pending += c.geometry()
	}
	if c.failed || len(c.from) > 0 {
		return errGeometry
	}
	return nil
}

type geometryCopier struct {
	from, to []byte // what is left of each
	order    binary.ByteOrder
	failed   bool
}

// geometry returns the number of its members.
func (c *geometryCopier) geometry() uint64 {
	const (
		hasZ, hasM, hasSRID = 1 << 31, 1 << 30, 1 << 29

		point, line, polygon, arc, triangle = 1, 2, 3, 8, 17
	)
	if len(c.from) == 0 || c.from[0] > 1 {
		c.failed = true
		return 0
	}
	c.order = []binary.ByteOrder{binary.BigEndian, binary.LittleEndian}[c.from[0]]
	c.to[0] = c.from[0]
	c.skip(1)
	flags := c.word()
	code := flags &^ (hasZ | hasM | hasSRID)
	if flags&hasSRID != 0 {
		c.word()
	}
	pointSize := uint64(16)
	if flags&hasZ != 0 || code/1000 == 1 || code/1000 == 3 {
		pointSize += 8
	}
	if flags&hasM != 0 || code/1000 == 2 || code/1000 == 3 {
		pointSize += 8
	}
	switch kind := code % 1000; {
	case code >= 4000 || kind == 0 || kind > triangle:
		c.failed = true
	case kind == point:
		c.skip(pointSize)
	case kind == line || kind == arc:
		c.skip(c.word() * pointSize)
	case kind == polygon || kind == triangle:
		for rings := c.word(); rings > 0 && !c.failed; rings-- {
			c.skip(c.word() * pointSize)
		}
	default:
		return c.word()
	}
	return 0
}

// word copies a number of four bytes, and returns it.
func (c *geometryCopier) word() uint64 {
	if len(c.from) < 4 {
		c.failed = true
		return 0
	}
	n := c.order.Uint32(c.from)
	c.order.PutUint32(c.to, n)
	c.skip(4)
	return uint64(n)
}

func (c *geometryCopier) skip(n uint64) {
	if n > uint64(len(c.from)) {
		c.failed = true
		return
	}
	c.from = c.from[n:]
	c.to = c.to[n:]
}
