package firstboot

import (
	"context"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/agent/internal/gates"
)

// gateAfter admits a host once it has failed that many calls.
func gateAfter(t *testing.T, failures int32) *httptest.Server {
	var calls atomic.Int32
	s := httptest.NewUnstartedServer(grpc.NewServer(grpc.UnknownServiceHandler(func(_ any, stream grpc.ServerStream) error {
		if calls.Add(1) <= failures {
			return status.Error(codes.Unavailable, "down")
		}
		return stream.SendMsg(&pb.RangeResponse{})
	})))
	s.EnableHTTP2 = true
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func TestAnImageNeedsAGateThatAnswers(t *testing.T) {
	const never = 1000
	for name, tc := range map[string]struct {
		tunnelFails, learntFails int32
		learntHost, want         string
	}{
		"a learnt address that answers":     {0, 0, "127.0.0.1", "<nil>"},
		"one that does not":                 {0, never, "127.0.0.1", "over a tunnel"},
		"one whose name is in /etc/hosts":   {0, 0, "localhost", "would not reach the gate: over a tunnel"},
		"an outage":                         {5, 5, "127.0.0.1", "<nil>"},
		"one that ends first in the tunnel": {1, 2, "127.0.0.1", "<nil>"},
	} {
		t.Run(name, func(t *testing.T) {
			tunnel, learnt := gateAfter(t, tc.tunnelFails), gateAfter(t, tc.learntFails)
			c := &config.Config{Name: "h", Root: t.TempDir(), StateDir: t.TempDir()}
			c.Etcd.Endpoints = []string{tunnel.URL}
			c.Etcd.CAFile = write(t, c.Root+"/ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: tunnel.Certificate().Raw})))
			write(t, c.Root+"/etc/hosts", "127.0.0.1 localhost\n")
			write(t, gates.File(c), string(gates.Encode([]string{strings.Replace(learnt.URL, "127.0.0.1", tc.learntHost, 1)})))
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			err := awaitGate(ctx, c, func(_ context.Context, endpoint string) error {
				if endpoint == tunnel.URL {
					return errors.New("over a tunnel")
				}
				return nil
			}, time.Millisecond)
			if !strings.Contains(fmt.Sprint(err), tc.want) {
				t.Errorf("got %v, want %s", err, tc.want)
			}
		})
	}
}
