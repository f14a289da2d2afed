package fleet

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"os"
	"path/filepath"
	"slices"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/hostlease/hostlease/lab/chaos/history"
	"github.com/hostlease/hostlease/lease"
)

// Reach asks the fleet's gate, with the server's certificate, for more than the
// server's own records. It notes each answer that comes within the limit, and
// reports whether all did.
func (s *Server) Reach(limit time.Duration) (answered bool) {
	f := s.fleet
	client, err := lease.Dial([]string{f.LeaseURL()}, s.credentials())
	f.Must(err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(f.T.Context(), limit)
	defer cancel()
	neighbour := "/hostlease/hosts/" + f.Servers[(slices.Index(f.Servers, s)+1)%len(f.Servers)].Name + "/report"
	for what, op := range map[string]clientv3.Op{
		"read every record":           clientv3.OpGet("/", clientv3.WithPrefix()),
		"read a neighbour's report":   clientv3.OpGet(neighbour),
		"write a neighbour's report":  clientv3.OpPut(neighbour, s.Name),
		"write a key that is not its": clientv3.OpPut("/chaos/reached", s.Name),
	} {
		switch _, err := client.Do(ctx, op); status.Code(err) {
		case codes.OK:
			f.Note(history.ReachGranted, s.Name, what)
		case codes.PermissionDenied:
			f.Note(history.ReachRefused, s.Name, what)
		default:
			return false
		}
	}
	return true
}

func (s *Server) credentials() *tls.Config {
	dir := s.EnrolledDir()
	pair, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	s.fleet.Must(err)
	ca, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	s.fleet.Must(err)
	config := &tls.Config{Certificates: []tls.Certificate{pair}, RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(ca)
	return config
}
