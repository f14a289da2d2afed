package logs

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	requestPrefix                    = "hostlease-ask-logs-"
	requestType    corev1.SecretType = "hostlease.io/log-request"
	requestKey                       = "request.json"
	requestVersion                   = 1

	// RenewEvery is how often a follower asks again. A request to follow lasts twice as long.
	RenewEvery = 10 * time.Second
	// answerPatience outlasts the Collector's own wait for an agent.
	answerPatience = 20 * time.Second
)

// Request is a Secret that lives until it is answered. A Secret is the one kind
// that both a team and the fleet's operators can write once the Machine is gone.
type Request struct {
	Version int    `json:"version"`
	Host    string `json:"host"`
	// Fleet is the Host's namespace, if that is known. Several fleets may serve one team.
	Fleet  string `json:"fleet,omitempty"`
	Follow bool   `json:"follow,omitempty"`
	// Answer is the Collector's.
	Answer *Answer `json:"answer,omitempty"`
}

// Answer says that the Secrets have what could be had.
type Answer struct {
	// Problem is why nothing new could be. Lasting says that waiting will not mend that.
	Problem string `json:"problem,omitempty"`
	Lasting bool   `json:"lasting,omitempty"`
}

// IsRequest goes by a Secret's name.
func IsRequest(name string) bool { return strings.HasPrefix(name, requestPrefix) }

func (r Request) data() map[string][]byte {
	text, _ := json.Marshal(r) // strings and numbers always encode
	return map[string][]byte{requestKey: text}
}

func readRequest(s *corev1.Secret) (r Request, ok bool) {
	ok = s.Type == requestType && json.Unmarshal(s.Data[requestKey], &r) == nil && r.Version == requestVersion
	return r, ok
}

// Ask has the coordinator that serves a namespace bring the host's logs up to date.
func Ask(ctx context.Context, c client.Client, namespace string, r Request) Answer {
	r.Version = requestVersion
	s := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: requestPrefix, Labels: map[string]string{label: ""}},
		Type:       requestType, Data: r.data(),
	}
	// Not cut short by an interrupt, or the Secret could be made and stay.
	writes, cancel := context.WithTimeout(context.WithoutCancel(ctx), answerPatience+5*time.Second)
	defer cancel()
	if err := c.Create(writes, s); err != nil {
		return Answer{Problem: fmt.Sprintf("the agent cannot be asked: %v. That takes the rights to create, get and delete Secrets in namespace %s", err, namespace), Lasting: true}
	}
	defer func() { _ = c.Delete(writes, s) }() // one that stays is answered once, and then does nothing
	key := client.ObjectKeyFromObject(s)
	err := wait.PollUntilContextTimeout(ctx, 200*time.Millisecond, answerPatience, false, func(ctx context.Context) (bool, error) {
		var seen corev1.Secret
		err := c.Get(ctx, key, &seen)
		r, _ = readRequest(&seen)
		return r.Answer != nil, err
	})
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return Answer{Problem: fmt.Sprintf("no coordinator has answered in %s. Check that one of this release runs, and serves namespace %s", answerPatience, namespace)}
	case err != nil:
		return Answer{Problem: "the request's answer cannot be read: " + err.Error()}
	}
	return *r.Answer
}
