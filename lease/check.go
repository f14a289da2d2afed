package lease

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// IdentityScheme is that of the URI by which a certificate names its Host.
const IdentityScheme = "hostlease"

// Refusal is an error from Check that lies in the credentials, not in the
// network. It names its remedy.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// EnrolAgain is the remedy for a certificate that the gate refuses.
func EnrolAgain(host string) string {
	return fmt.Sprintf("run 'hostlease-coordinator enroll %s --out DIR --namespace NAMESPACE', and install the files that it writes; that touches no workload", host)
}

// foreignCA is a Refusal because the host and the gate trust different CAs.
type foreignCA struct{ Refusal }

func (f foreignCA) Unwrap() error { return f.Refusal }

func foreignHost(host string) error {
	return foreignCA{Refusal("this host's certificate is from another CA than the gate's, or is not valid yet; " + EnrolAgain(host))}
}

func foreignGate(host string) error {
	return foreignCA{Refusal("the gate's certificate is from another CA than the one in etcd.caFile. After a restore, see the Host's condition AgentConnected. " +
		"Otherwise, if etcd.endpoints is right, " + EnrolAgain(host))}
}

// Check reads one of the host's own keys, to show that etcd can be reached with
// this client's credentials. It writes nothing.
//
// etcd's client waits for a connection, and then reports only a timeout. This
// fails at once, with the cause: a refused port, say, or a bad certificate.
func Check(ctx context.Context, client *clientv3.Client, host string, options ...grpc.CallOption) error {
	_, err := pb.NewKVClient(client.ActiveConnection()).Range(ctx, &pb.RangeRequest{Key: []byte(key(host, ownerSlot))}, append(options, grpc.WaitForReady(false))...)
	if err == nil {
		return nil
	}
	if refusal := refusalIn(err); refusal != nil {
		return refusal
	}
	// gRPC keeps only the text of a handshake's error.
	switch message := status.Convert(err).Message(); {
	case strings.Contains(message, "tls: expired certificate"):
		return Refusal(Expired(host))
	case strings.Contains(message, "tls: unknown certificate authority"), strings.Contains(message, "tls: bad certificate"):
		return foreignHost(host)
	case strings.Contains(message, "x509: certificate signed by unknown authority"):
		return foreignGate(host)
	case strings.Contains(message, "x509: certificate has expired or is not yet valid"):
		return Refusal("the gate's certificate is not valid by this host's clock; set the clock")
	default:
		return errors.New(message)
	}
}

// Expired is why the gate refuses a certificate that has ended.
func Expired(host string) string {
	return "this host's certificate has expired, by the gate's clock; " + EnrolAgain(host)
}

// refusalIn returns the gate's own words, if err has them.
func refusalIn(err error) error {
	var call interface{ GRPCStatus() *status.Status }
	if errors.As(err, &call) && call.GRPCStatus().Code() == codes.PermissionDenied {
		return Refusal(call.GRPCStatus().Message())
	}
	return nil
}

// cause returns what is behind err, if Check can tell.
func (p *Presence) cause(ctx context.Context, err error) error {
	if refusal := refusalIn(err); refusal != nil {
		return refusal
	}
	ctx, cancel := context.WithTimeout(p.introduced(ctx), time.Second)
	defer cancel()
	if why := Check(ctx, p.client, p.host); why != nil && ctx.Err() == nil {
		return why
	}
	return err
}
