package wire

// RequestWriter builds request frames, reusing its memory from one to the next.
type RequestWriter struct {
	builder
	origin, current topicRef
}

// topicRef remembers the last topic, since neighbours nearly always share it.
type topicRef struct {
	name     string
	position uint32 // 0 before the first
}

// Reset starts a frame in buf. As with append, a frame that outgrows buf's
// capacity moves elsewhere.
func (w *RequestWriter) Reset(buf []byte) {
	w.reset(buf)
	w.origin, w.current = topicRef{}, topicRef{}
}

// Add appends a record that was read from originTopic and is now bound for r.Topic.
func (w *RequestWriter) Add(r *Record, originTopic string) {
	origin, current := w.topic(&w.origin, originTopic), w.topic(&w.current, r.Topic)
	d := w.add(requestWidth, r.Key, r.Value, r.Headers)
	le.PutUint32(d[20:], uint32(r.Partition))
	le.PutUint64(d[24:], uint64(r.Offset))
	le.PutUint64(d[32:], uint64(r.Timestamp))
	le.PutUint32(d[40:], origin)
	le.PutUint32(d[44:], current)
}

// SetSchemas gives the record that was added last its schema handles.
func (w *RequestWriter) SetSchemas(key, value uint32) {
	d := w.table[len(w.table)-requestWidth:]
	le.PutUint32(d[48:], key)
	le.PutUint32(d[52:], value)
}

func (w *RequestWriter) topic(last *topicRef, name string) uint32 {
	if last.position == 0 || last.name != name {
		*last = topicRef{name, uint32(len(w.frame))}
		w.frame = append(le.AppendUint32(w.frame, uint32(len(name))), name...)
	}
	return last.position
}

// Finish returns the frame.
func (w *RequestWriter) Finish() []byte { return w.finish(requestWidth) }

// Request reads a request frame.
type Request struct {
	view
	origin, current topicRef
}

// ParseRequest checks a request's header and table. The result refers to frame.
func ParseRequest(frame []byte) (*Request, error) {
	v, err := parse(frame, requestWidth)
	if err != nil {
		return nil, err
	}
	return &Request{view: v}, nil
}

// Len returns the number of records.
func (q *Request) Len() int { return q.count }

// Read fills r with record i, reusing r.Headers; its bytes are the frame's.
// It returns the topic that the record was read from.
func (q *Request) Read(i int, r *Record) (originTopic string, err error) {
	d := q.table[i*q.width:][:requestWidth]
	if err := checkFlags(d); err != nil {
		return "", err
	}
	body := q.cursorAt(d[4:])
	r.Key = body.nullable(getInt32(d[8:]))
	r.Value = body.nullable(getInt32(d[12:]))
	r.Headers = body.appendHeaders(r.Headers[:0], getInt32(d[16:]))
	if body.bad || !q.topic(&q.origin, d[40:]) || !q.topic(&q.current, d[44:]) {
		return "", errBounds
	}
	r.Topic = q.current.name
	r.Partition = int32(le.Uint32(d[20:]))
	r.Offset = int64(le.Uint64(d[24:]))
	r.Timestamp = int64(le.Uint64(d[32:]))
	return q.origin.name, nil
}

// Schemas returns the schema handles of record i.
func (q *Request) Schemas(i int) (key, value uint32) {
	d := q.table[i*q.width:][:requestWidth]
	return le.Uint32(d[48:]), le.Uint32(d[52:])
}

func (q *Request) topic(last *topicRef, field []byte) bool {
	position := le.Uint32(field)
	if position != 0 && position == last.position {
		return true
	}
	c := q.cursorAt(field)
	length := c.take(4)
	if c.bad || getInt32(length) > MaxText {
		return false
	}
	name := c.take(getInt32(length))
	if c.bad {
		return false
	}
	*last = topicRef{string(name), position}
	return true
}
