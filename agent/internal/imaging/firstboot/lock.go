package firstboot

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/hostlease/hostlease/agent/internal/bootstrap/userdata"
)

// Lock is a piece of the data in two spellings of the same length. With Shut in
// the place of Open, a host boots with its agent and network, but without the user's data.
type Lock struct{ Open, Shut []byte }

var (
	mergeKey = regexp.MustCompile(`^\{[^\[]*"merge":`)
	// MIME allows spaces after a boundary. With hyphens there, the message ends. It is
	// no constant, or the search for it would find the agent's own program on the drive.
	mimeLock = Lock{Open: fmt.Appendf(nil, "%s  \n", userdata.Boundary), Shut: []byte(userdata.Boundary + "--\n")}
)

// Lock uses a key that Ignition does not know, and only warns of, or ends cloud-init's message early.
func (d Data) Lock() Lock {
	if d.Ignition == nil {
		return mimeLock
	}
	open := mergeKey.Find(d.Ignition)
	return Lock{Open: open, Shut: bytes.Replace(open, []byte(`"merge"`), []byte(`"_held"`), 1)}
}

// lockableMultipart has the lock between our parts and the user's.
func lockableMultipart(ours, users []userdata.Part) []byte {
	_, rest, _ := bytes.Cut(userdata.Multipart(users...), []byte(userdata.Boundary+"\n"))
	return slices.Concat(bytes.TrimSuffix(userdata.Multipart(ours...), mimeLock.Shut), mimeLock.Open, rest)
}
