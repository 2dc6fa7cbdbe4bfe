package proc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/sdk/wire/pb"
)

var errUnimplemented = errors.New("lacks a call of kmend's plugin service; build it with kmend's SDK")

// call makes one call under a deadline. If it fails, the process is killed: it
// may still be working, in memory that we share.
func call[Q, R any](ctx context.Context, p *Process, timeout time.Duration,
	method func(context.Context, *Q, ...grpc.CallOption) (*R, error), request *Q,
) (*R, error) {
	deadline := time.Now().Add(timeout)
	limited, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	response, err := method(limited, request)
	if err == nil {
		return response, nil
	}
	code := status.Code(err)
	if code == codes.Unimplemented {
		return nil, errUnimplemented
	}
	defer p.child.kill()
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case code == codes.DeadlineExceeded || !time.Now().Before(deadline):
		return nil, fmt.Errorf("did not answer within %s; if it is slow and not stuck, raise --plugin-timeout", timeout)
	case code == codes.Unavailable && p.child.exitsWithin(exitGrace):
		return nil, fmt.Errorf("exited (%s); to fail a record, a plugin returns an error and never exits%s", p.child.exitStatus(), p.child.output.lastWords())
	}
	return nil, fmt.Errorf("failed a call: %s", p.options.Reporter.Clean(status.Convert(err).Message()))
}

// setupTimeout keeps a short deadline for records from failing a plugin's start.
func (p *Process) setupTimeout() time.Duration { return max(p.options.Timeout, minStartTimeout) }

// Configure creates a step. The response's problems, here as in Open and Close, are fit to show.
func (p *Process) Configure(ctx context.Context, request *pb.ConfigureRequest) (*pb.StepResponse, error) {
	return p.cleaned(call(ctx, p, p.setupTimeout(), p.rpc.Configure, request))
}

// Open readies a configured step.
func (p *Process) Open(ctx context.Context, step uint32) (*pb.StepResponse, error) {
	return p.cleaned(call(ctx, p, p.setupTimeout(), p.rpc.Open, &pb.StepRequest{Step: step}))
}

// Close ends a step.
func (p *Process) Close(ctx context.Context, step uint32) (*pb.StepResponse, error) {
	return p.cleaned(call(ctx, p, p.options.Timeout, p.rpc.Close, &pb.StepRequest{Step: step}))
}

func (p *Process) cleaned(response *pb.StepResponse, err error) (*pb.StepResponse, error) {
	for i, problem := range response.GetProblems() {
		response.Problems[i] = p.options.Reporter.Clean(problem)
	}
	return response, err
}

// Report returns how a step's configured paths have fared. Its text is the plugin's, uncleaned.
func (p *Process) Report(ctx context.Context, step uint32) ([]*pb.PathUse, error) {
	response, err := call(ctx, p, p.options.Timeout, p.rpc.Report, &pb.StepRequest{Step: step})
	if errors.Is(err, errUnimplemented) {
		return nil, nil
	}
	return response.GetPaths(), err
}

// PanicError is a panic that the SDK caught.
type PanicError struct {
	Index int // of the record in the frame
	text  string
}

func (e *PanicError) Error() string { return e.text }

// Buffer returns the memory in which the next frame must be started.
func (p *Process) Buffer() []byte {
	if p.memory != nil {
		return p.memory.requests[:0]
	}
	return p.spare[:0]
}

// Mend sends a frame of the given number of records, which was started in
// Buffer. The plugin answers for the first done of them. The changes are checked,
// and their bytes are the caller's own.
func (p *Process) Mend(ctx context.Context, request *pb.MendRequest, frame []byte, records int) (changes []wire.Change, done int, err error) {
	if p.memory != nil && len(frame) <= regionSize {
		request.Frame = &pb.MendRequest_SharedLength{SharedLength: uint32(len(frame))}
	} else {
		request.Frame = &pb.MendRequest_Inline{Inline: frame}
		if len(frame) <= regionSize {
			p.spare = frame
		}
	}
	response, err := call(ctx, p, p.options.Timeout, p.rpc.Mend, request)
	if err != nil {
		return nil, 0, err
	}
	if caught := response.GetPanic(); caught != nil {
		return nil, 0, &PanicError{
			Index: min(int(caught.GetIndex()), records-1),
			text:  "panicked: " + p.options.Reporter.Clean(caught.GetMessage()) + indent(p.options.Reporter, authorsFrames(caught.GetStack())),
		}
	}
	done = int(response.GetDone())
	if changes, err = p.readReply(response, done, records); err != nil {
		return nil, 0, fmt.Errorf("sent a reply that breaks the protocol: %w; build it with kmend's SDK, or compare its frames with the protocol's test vectors", err)
	}
	return changes, done, nil
}

func (p *Process) readReply(response *pb.MendResponse, done, records int) ([]wire.Change, error) {
	if done < 1 || done > records {
		return nil, fmt.Errorf("it answers for %d of %d records", done, records)
	}
	reply := response.GetInline()
	if n := int(response.GetSharedLength()); n > 0 {
		if p.memory == nil || n > len(p.memory.replies) {
			return nil, fmt.Errorf("%d bytes lie outside the shared memory", n)
		}
		// Copied before it is checked, since the plugin can still write there.
		reply = bytes.Clone(p.memory.replies[:n])
	}
	return wire.ParseReply(nil, reply, done)
}

// authorsFrames cuts a Go stack down to the part between the panic and the SDK.
func authorsFrames(stack string) []string {
	lines := strings.Split(strings.TrimSpace(stack), "\n")
	start, end := 0, len(lines)
	for i, line := range lines {
		if strings.HasPrefix(line, "panic(") {
			start, end = min(i+2, len(lines)), len(lines)
		} else if i >= start && end == len(lines) && (strings.Contains(line, "/sdk.(*server).") || strings.Contains(line, "/sdk.(*step).")) {
			end = i
		}
	}
	return lines[start:min(end, start+tailLines)]
}
