package lease

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

const (
	introductionHeader = "hostlease-server-bin"
	// newBoardHeader is the question on a call, and the gate's yes on its answer.
	newBoardHeader = "hostlease-new-board"
	maxIdentifier  = 128

	// namePrefix makes a host's name an ALPN protocol, which no server chooses.
	namePrefix       = "hostlease-host/"
	maxProtocolBytes = 255
)

// Introduction is what an agent says of its server before it is let in.
type Introduction struct {
	UUID        string `json:"uuid,omitempty"`
	Serial      string `json:"serial,omitempty"`
	BoardSerial string `json:"boardSerial,omitempty"`
	MachineID   string `json:"machineID,omitempty"`
}

// Server leaves out the machine ID, which goes with the disk.
func (i Introduction) Server() Server {
	return Server{UUID: i.UUID, Serial: i.Serial, BoardSerial: i.BoardSerial}
}

// Fingerprint is a short name for these very numbers.
func (s Server) Fingerprint() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{s.UUID, s.Serial, s.SKU, s.BoardSerial}))
	return hex.EncodeToString(sum[:8])
}

func introduce(ctx context.Context, s Server, machineID string) context.Context {
	text, _ := json.Marshal(Introduction{s.UUID, s.Serial, s.BoardSerial, machineID}.bounded()) // strings always encode
	return metadata.AppendToOutgoingContext(ctx, introductionHeader, string(text))
}

// introduced adds the Introduction to the calls that are made with ctx.
func (p *Presence) introduced(ctx context.Context) context.Context {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.report == nil {
		return ctx
	}
	return introduce(ctx, p.report.Server, p.report.MachineID)
}

// IntroductionOf returns what came with a call to the gate, which may be nothing.
func IntroductionOf(ctx context.Context) Introduction {
	var said Introduction
	if values := metadata.ValueFromIncomingContext(ctx, introductionHeader); len(values) == 0 || json.Unmarshal([]byte(values[0]), &said) != nil {
		return Introduction{}
	}
	return said.bounded()
}

// IntroductionIn is for an older agent, which says nothing of its server before it has taken
// the name and writes its report. For that request it also returns one that gives the name back.
func IntroductionIn(host string, request proto.Message) (said Introduction, giveBack *pb.TxnRequest) {
	txn, _ := request.(*pb.TxnRequest)
	for _, op := range txn.GetSuccess() {
		if put := op.GetRequestPut(); string(put.GetKey()) == key(host, reportSlot) {
			if r, err := decode[Report](reportSlot, put.GetValue()); err == nil {
				owner := &pb.RequestOp_RequestDeleteRange{RequestDeleteRange: &pb.DeleteRangeRequest{Key: []byte(key(host, ownerSlot))}}
				return Introduction{r.Server.UUID, r.Server.Serial, r.Server.BoardSerial, r.MachineID}.bounded(),
					&pb.TxnRequest{Compare: txn.GetCompare(), Success: []*pb.RequestOp{{Request: owner}}}
			}
		}
	}
	return Introduction{}, nil
}

// bounded is fit for a Host's status and an operator's terminal.
func (i Introduction) bounded() Introduction {
	for _, field := range []*string{&i.UUID, &i.Serial, &i.BoardSerial, &i.MachineID} {
		printable := slices.DeleteFunc([]rune(*field), func(r rune) bool { return !unicode.IsPrint(r) })
		*field = string(printable[:min(len(printable), maxIdentifier)])
	}
	return i
}

// AsNewBoard has a [Survey] ask whether this server is approved as the host's.
// Only [Answer.BoardApproved] is a yes: etcd and an older gate ignore the question.
func AsNewBoard(ctx context.Context, s Server, machineID string) context.Context {
	return metadata.AppendToOutgoingContext(introduce(ctx, s, machineID), newBoardHeader, "asks")
}

// IsNewBoard says that a call to the gate was made [AsNewBoard].
func IsNewBoard(ctx context.Context) bool {
	return len(metadata.ValueFromIncomingContext(ctx, newBoardHeader)) > 0
}

// TellBoardApproved returns the header by which the gate says yes.
func TellBoardApproved() metadata.MD { return metadata.Pairs(newBoardHeader, "approved") }

func boardApproved(header metadata.MD) bool {
	return slices.Contains(header.Get(newBoardHeader), "approved")
}

// NameInHello has each handshake name the host. An agent that refuses the gate's
// certificate sends none of its own, so the gate has no other way to know who it is.
func NameInHello(config *tls.Config, host string) {
	if config != nil && len(namePrefix+host) <= maxProtocolBytes {
		config.NextProtos = []string{"h2", namePrefix + host}
	}
}

// NameIn returns the name that a caller claims, or "". Nothing proves it.
func NameIn(hello *tls.ClientHelloInfo) string {
	for _, protocol := range hello.SupportedProtos {
		if name, ok := strings.CutPrefix(protocol, namePrefix); ok {
			return name
		}
	}
	return ""
}
