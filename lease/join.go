package lease

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"time"
)

// JoinProtocol chooses, by ALPN, the gate's door for servers that have no
// certificate. One JoinRequest and one JoinAnswer follow, in JSON.
const JoinProtocol = "hostlease-join/1"

const (
	// MaxJoinBytes bounds a JoinRequest.
	MaxJoinBytes = 8 << 10
	// JoinTimeout is how long the door works on one.
	JoinTimeout = 30 * time.Second

	maxJoinAnswerBytes = 64 << 10
	joinDialTimeout    = 3 * time.Second
	joinHelloTimeout   = 10 * time.Second
	// A gate gets silencePatience and silentRounds to be reached, and busyPatience while it asks to come again.
	silencePatience, silentRounds = 15 * time.Second, 3
	busyPatience                  = 3 * time.Minute
)

// JoinRequest asks for a Host and a certificate. It may be repeated.
type JoinRequest struct {
	TokenID string `json:"tokenID"`
	Secret  []byte `json:"secret"`
	Host    string `json:"host"`
	// CSR, in DER, proves that the server has the key.
	CSR    []byte       `json:"csr"`
	Server Introduction `json:"server,omitzero"`
}

// ReadJoinRequest reads at most MaxJoinBytes.
func ReadJoinRequest(from io.Reader) (r JoinRequest, _ error) {
	err := json.NewDecoder(io.LimitReader(from, MaxJoinBytes)).Decode(&r)
	r.Server = r.Server.bounded()
	return r, err
}

// JoinAnswer has Refused, Later, or all the rest.
type JoinAnswer struct {
	// Refused is final, and names its remedy. Later is why the server should ask again.
	Refused string `json:"refused,omitempty"`
	Later   string `json:"later,omitempty"`
	// UnknownToken makes Refused final only for this gate. After a move, another address leads to the cluster that has the token.
	UnknownToken bool `json:"unknownToken,omitempty"`

	// CA and Certificate are in PEM.
	CA          []byte   `json:"ca,omitempty"`
	Certificate []byte   `json:"certificate,omitempty"`
	URLs        []string `json:"urls,omitempty"`
	Namespace   string   `json:"namespace,omitempty"`
	Approved    bool     `json:"approved,omitempty"`
}

// ErrJoinUnsettled means that a request may have counted. Repeat it with the same key.
var ErrJoinUnsettled = errors.New("the join may have begun; run it again, and it goes on with the same key")

func (a JoinAnswer) verdict() verdict {
	return verdict{taken: a.Later == "", refused: a.Refused, later: a.Later, unknown: a.UnknownToken}
}

// Join asks at each of the token's addresses, until a gate with the pinned CA
// answers. It returns that address too. No other server gets to see the secret.
func (t Token) Join(ctx context.Context, host string, csr []byte, server Introduction) (_ JoinAnswer, at string, _ error) {
	began, heard, silent := time.Now(), time.Now(), 0
	again := func(r round) bool {
		if silent++; r.busy {
			heard, silent = time.Now(), 0
		}
		unreachable := silent >= silentRounds && time.Since(heard) > silencePatience
		return r.mayHelp && !unreachable && time.Since(began) <= busyPatience
	}
	d := door{
		protocol: JoinProtocol, urls: t.URLs, pin: t.Pin, again: again, gap: 2 * time.Second, unsettled: ErrJoinUnsettled,
		unanswered: "no gate has taken the token; check that the coordinator runs, and that this server reaches an address of 'hostlease-coordinator gate list'. " +
			"If those have changed, create a new token",
	}
	return askDoor[JoinAnswer](ctx, d, JoinRequest{t.ID, t.Secret[:], host, csr, server.bounded()})
}
