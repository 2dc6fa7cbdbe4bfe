package kafka

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"reflect"
	"time"

	"github.com/IBM/sarama"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/kmend/kmend/internal/batch"
)

const (
	// MaxResponseSize leaves room for the largest batch that kmend reads, and the fields around it.
	MaxResponseSize = batch.MaxSize + 1<<20
	// readStep is how much of a response must arrive within one timeout.
	readStep = 256 << 10
	// maxKeptRequest is the size above which the memory for requests is not kept for reuse.
	maxKeptRequest = 8 << 20
)

// ErrResponseTooLarge says that a response was not read, as it is above [MaxResponseSize].
var ErrResponseTooLarge = fmt.Errorf("the broker's response is above the limit of %d MiB", MaxResponseSize>>20)

var errMalformed = errors.New("the broker's response is malformed")

// Raw exchanges frames of its own over connections that sarama has opened and
// logged in. sarama's request types decode and copy every record, and cannot
// take or hand over a batch as it is stored.
//
// This assumes that sarama neither reads nor writes a connection while none of
// its own requests is open, and it reads one private field of sarama's.
// TestRawFramesFollowSaramasLogin and TestSessionIsReplacedBeforeItExpires pin both.
//
// A Raw serves one goroutine at a time.
type Raw struct {
	// Timeout is how long a broker may stay silent. Set it before use.
	Timeout time.Duration

	cluster   *Cluster
	conns     Conns
	formatter *kmsg.RequestFormatter
	request   []byte
	// smallResponse is the memory for responses of which the caller keeps no bytes.
	smallResponse []byte
	// throttledUntil says, by address, when a quota allows the next request.
	throttledUntil map[string]time.Time
	// redirected says that a leader has once named a follower in place of sending records.
	redirected bool
}

// rawState is what [Raw] knows of one connection.
type rawState struct {
	// versions is nil until sarama has logged in and handed the connection over.
	versions map[int16]sarama.ApiVersionsResponseKey
	// replaceAt is shortly before the SASL session expires, or zero.
	replaceAt     time.Time
	correlationID int32
}

// NewRaw returns a Raw with connections of its own. The caller closes it.
func (c *Cluster) NewRaw() *Raw {
	return &Raw{
		Timeout:        readTimeout,
		cluster:        c,
		conns:          Conns{config: c.config},
		formatter:      kmsg.NewRequestFormatter(kmsg.FormatterClientID(c.config.ClientID)),
		throttledUntil: map[string]time.Time{},
	}
}

// Close closes the connections.
func (r *Raw) Close() { r.conns.Close() }

// versionRange holds the versions in which a request means what its sender wants.
type versionRange struct{ oldest, newest int16 }

// roundTrip sends the request, in the newest version of the range that the broker
// speaks, and returns the response. The response's bytes lie in *buffer, which is
// replaced if it is too small. After an error the next call connects afresh.
func (r *Raw) roundTrip(ctx context.Context, addr string, request kmsg.Request, versions versionRange, buffer *[]byte) (kmsg.Response, error) {
	responses, err := r.roundTrips(ctx, addr, []kmsg.Request{request}, versions, buffer)
	if err != nil {
		return nil, err
	}
	return responses[0], nil
}

// ask sends a request whose response keeps its own memory.
func ask[R kmsg.Response](ctx context.Context, raw *Raw, addr string, request kmsg.Request, versions versionRange) (response R, err error) {
	answer, err := raw.roundTrip(ctx, addr, request, versions, new([]byte))
	if err != nil {
		return response, err
	}
	return answer.(R), nil
}

// roundTrips is roundTrip for several requests of one kind, which it sends without
// waiting in between. Only the last response may point into *buffer. With an error
// it returns the responses that came before it.
func (r *Raw) roundTrips(ctx context.Context, addr string, requests []kmsg.Request, versions versionRange, buffer *[]byte) ([]kmsg.Response, error) {
	if wait := time.Until(r.throttledUntil[addr]); wait > 0 {
		if err := Sleep(ctx, wait); err != nil {
			return nil, err
		}
	}
	r.dropExpiring(addr)
	key := requests[0].Key()
	var responses []kmsg.Response
	err := r.conns.do(ctx, addr, func(c *conn) error {
		if err := r.takeOver(c); err != nil {
			return err
		}
		spoken, known := c.raw.versions[key]
		version := min(versions.newest, spoken.MaxVersion)
		if !known || version < max(versions.oldest, spoken.MinVersion) {
			return nil // the connection is still good
		}
		for _, request := range requests {
			request.SetVersion(version)
		}
		var err error
		responses, err = r.exchange(c, requests, buffer)
		return err
	})
	if err != nil {
		return responses, err
	}
	if responses == nil {
		return nil, fmt.Errorf("%s: %w", kmsg.NameForKey(key), ErrUnsupported)
	}
	if wait := throttleOf(responses[len(responses)-1]); wait > 0 {
		r.throttledUntil[addr] = time.Now().Add(wait)
		r.cluster.logThrottle(kmsg.Key(key), addr, wait)
	}
	return responses, nil
}

// throttleOf returns how long after a response the broker reads no further request.
func throttleOf(response kmsg.Response) time.Duration {
	if throttled, ok := response.(kmsg.ThrottleResponse); ok {
		// Older versions say how long the broker has already held the response back.
		if millis, clientWaits := throttled.Throttle(); clientWaits && millis > 0 {
			return time.Duration(millis) * time.Millisecond
		}
	}
	return 0
}

// dropExpiring closes a connection whose SASL session is about to end. sarama
// renews a session only before a request of its own, and a broker hangs up on a
// request that comes too late.
func (r *Raw) dropExpiring(addr string) {
	r.conns.mu.Lock()
	c := r.conns.open[addr]
	r.conns.mu.Unlock()
	if c != nil && !c.raw.replaceAt.IsZero() && time.Now().After(c.raw.replaceAt) {
		r.conns.drop(addr, c)
	}
}

// takeOver waits until sarama has logged in on a new connection, and learns what the broker speaks.
func (r *Raw) takeOver(c *conn) error {
	if c.raw.versions != nil {
		return nil
	}
	silence := time.AfterFunc(r.Timeout, c.cut)
	defer silence.Stop()
	response, err := c.broker.ApiVersions(&sarama.ApiVersionsRequest{})
	if err != nil {
		return err
	}
	if err := CodeOf(response.ErrorCode); err != nil {
		return err
	}
	c.raw.versions = make(map[int16]sarama.ApiVersionsResponseKey, len(response.ApiKeys))
	for _, key := range response.ApiKeys {
		c.raw.versions[key.ApiKey] = key
	}
	// sarama sets this to between 85% and 95% of the session's lifetime, and offers no other way to learn that.
	renewal := reflect.ValueOf(c.broker).Elem().FieldByName("clientSessionReauthenticationTimeMs")
	if renewal.CanInt() && renewal.Int() > 0 {
		c.raw.replaceAt = time.UnixMilli(renewal.Int())
	}
	return nil
}

func (r *Raw) exchange(c *conn, requests []kmsg.Request, buffer *[]byte) ([]kmsg.Response, error) {
	socket := c.dialer.socket
	firstID := c.raw.correlationID + 1
	frames := r.request[:0]
	for _, request := range requests {
		c.raw.correlationID++
		if frames = r.formatter.AppendRequest(frames, request, c.raw.correlationID); frames == nil {
			return nil, fmt.Errorf("a %s request is too large to encode", kmsg.NameForKey(request.Key()))
		}
	}
	if cap(frames) <= maxKeptRequest {
		r.request = frames
	}
	if len(requests) == 1 {
		if err := socket.SetWriteDeadline(time.Now().Add(r.Timeout)); err != nil {
			return nil, err
		}
		if _, err := socket.Write(frames); err != nil {
			return nil, err
		}
		return r.readResponses(socket, requests, firstID, buffer)
	}

	// A broker reads the next request only once it has sent its response, so both
	// could wait for ever if we read nothing while we write. The reads' deadlines bound the write.
	if err := socket.SetWriteDeadline(time.Time{}); err != nil {
		return nil, err
	}
	written := make(chan error, 1)
	go func() {
		_, err := socket.Write(frames)
		written <- err
	}()
	responses, err := r.readResponses(socket, requests, firstID, buffer)
	if err != nil {
		c.cut()
	}
	return responses, cmp.Or(err, <-written)
}

func (r *Raw) readResponses(socket net.Conn, requests []kmsg.Request, firstID int32, buffer *[]byte) ([]kmsg.Response, error) {
	responses := make([]kmsg.Response, len(requests))
	var throttle time.Duration
	for i, request := range requests {
		if err := socket.SetReadDeadline(time.Now().Add(throttle + r.Timeout)); err != nil {
			return responses[:i], err
		}
		frame, err := r.readFrame(socket, buffer)
		if err != nil {
			return responses[:i], err
		}
		responses[i] = request.ResponseKind()
		if err := decodeResponse(frame, firstID+int32(i), responses[i]); err != nil {
			return responses[:i], err
		}
		throttle = throttleOf(responses[i])
	}
	return responses, nil
}

// readFrame returns the bytes that follow a frame's length.
func (r *Raw) readFrame(socket net.Conn, buffer *[]byte) ([]byte, error) {
	var prefix [4]byte
	if _, err := io.ReadFull(socket, prefix[:]); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(prefix[:])
	if length > MaxResponseSize {
		return nil, ErrResponseTooLarge
	}
	size := int(length)
	if size > cap(*buffer) {
		// A little spare, so that responses of about one size do not each replace it.
		*buffer = make([]byte, size+min(size/8, readStep))
	}
	frame := (*buffer)[:size]
	for at := 0; at < size; at += readStep {
		if err := socket.SetReadDeadline(time.Now().Add(r.Timeout)); err != nil {
			return nil, err
		}
		if _, err := io.ReadFull(socket, frame[at:min(at+readStep, size)]); err != nil {
			return nil, err
		}
	}
	return frame, nil
}

// decodeResponse reads the header of a frame, and then its body into response.
func decodeResponse(frame []byte, correlationID int32, response kmsg.Response) error {
	if len(frame) < 4 || int32(binary.BigEndian.Uint32(frame)) != correlationID {
		return fmt.Errorf("%w: it answers another request", errMalformed)
	}
	body := frame[4:]
	if response.IsFlexible() {
		var ok bool
		if body, ok = skipTaggedFields(body); !ok {
			return fmt.Errorf("%w: its header is cut", errMalformed)
		}
	}
	if err := response.ReadFrom(body); err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	return nil
}

// skipTaggedFields passes over a count, and as many fields of a tag, a size and that many bytes.
func skipTaggedFields(data []byte) (rest []byte, ok bool) {
	count, n := binary.Uvarint(data)
	if n <= 0 {
		return nil, false
	}
	data = data[n:]
	for range count {
		_, tagLength := binary.Uvarint(data)
		if tagLength <= 0 {
			return nil, false
		}
		data = data[tagLength:]
		size, sizeLength := binary.Uvarint(data)
		if sizeLength <= 0 || size > uint64(len(data)-sizeLength) {
			return nil, false
		}
		data = data[sizeLength+int(size):]
	}
	return data, true
}
