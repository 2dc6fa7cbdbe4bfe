package sdk

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/kmend/kmend/sdk/wire"
	"github.com/kmend/kmend/sdk/wire/pb"
)

// Serve offers plugins to the kmend that started this program, until that is
// done with them. Call it from main, and print nothing to standard output before.
//
// If a Spec or a setting is declared wrongly, or a person ran the program, Serve
// says so and exits with status 2.
func Serve(specs ...Spec) {
	declared, err := declareAll(specs)
	if err != nil {
		fmt.Fprintf(os.Stderr, "sdk.Serve: %v\n", err)
		os.Exit(2)
	}
	if os.Getenv(wire.CookieKey) != wire.CookieValue {
		fmt.Fprintf(os.Stderr, "%s is a kmend plugin, and kmend starts it by itself. Give kmend its folder as\n"+
			"--plugin-path, and one of these names as --updater:\n", filepath.Base(os.Args[0]))
		for _, spec := range specs {
			fmt.Fprintf(os.Stderr, "  %s\t%s\n", spec.Name, spec.Summary)
		}
		os.Exit(2)
	}
	followHost()
	s := &server{specs: specs, declared: declared, steps: map[uint32]*step{}, stderr: os.Stderr}
	s.requests, s.replies = mapSharedMemory()

	restoreOutput := outputRestorer()
	plugin.Serve(&plugin.ServeConfig{
		HandshakeConfig:  plugin.HandshakeConfig{MagicCookieKey: wire.CookieKey, MagicCookieValue: wire.CookieValue},
		VersionedPlugins: map[int]plugin.PluginSet{wire.ProtocolVersion: {wire.ServiceName: &service{server: s}}},
		Logger:           hclog.New(&hclog.LoggerOptions{Level: hclog.Error}),
		GRPCServer: func(options []grpc.ServerOption) *grpc.Server {
			const window = 8 << 20 // one that adapts costs a ping for each call
			options = append(options, grpc.UnaryInterceptor(restoreOutput))
			return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(wire.MaxFrame), grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window))...)
		},
	})
}

// outputRestorer returns an interceptor that puts the present os.Stdout and os.Stderr back
// before the first call. go-plugin replaces them with pipes that this process itself
// forwards, so whatever a plugin printed just before it exited would be lost.
func outputRestorer() grpc.UnaryServerInterceptor {
	stdout := os.Stdout
	stderr := os.Stderr
	restore := sync.OnceFunc(func() {
		os.Stdout = stdout
		os.Stderr = stderr
	})
	return func(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
		restore()
		return handle(ctx, request)
	}
}

// service plugs the server into go-plugin.
type service struct {
	plugin.NetRPCUnsupportedPlugin
	server *server
}

func (s *service) GRPCServer(_ *plugin.GRPCBroker, g *grpc.Server) error {
	pb.RegisterMenderServer(g, s.server)
	return nil
}

func (*service) GRPCClient(context.Context, *plugin.GRPCBroker, *grpc.ClientConn) (any, error) {
	return nil, errors.New("a plugin is never the client")
}
