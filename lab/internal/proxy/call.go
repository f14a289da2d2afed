package proxy

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/protobuf/proto"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apiserver/pkg/endpoints/request"
)

// Verb is what a call asks for: a Kubernetes verb, or the like for etcd.
type Verb string

// The verbs that tests tell apart. Others pass through as they are.
const (
	Get    Verb = "get"
	List   Verb = "list"
	Watch  Verb = "watch"
	Create Verb = "create"
	Update Verb = "update"
	Patch  Verb = "patch"
	Delete Verb = "delete"
	Put    Verb = "put"
)

// Resource is a Kubernetes resource in the plural, or Etcd.
type Resource string

// The resources that tests tell apart.
const (
	Hosts             Resource = "hosts"
	Machines          Resource = "machines"
	HostleaseMachines Resource = "hostleasemachines"
	Nodes             Resource = "nodes"
	Secrets           Resource = "secrets"
	Events            Resource = "events"
	Leases            Resource = "leases"
	Etcd              Resource = "etcd"
)

// Call is one request that passed the proxy.
type Call struct {
	Verb        Verb
	Resource    Resource // empty for discovery and the like
	Subresource string
	Namespace   string // empty for a call across all of them
	Name        string // of the object; for etcd, the key
	Body        []byte
	Status      int // the HTTP status, once answered

	objectPath string
}

// Match selects calls.
type Match func(Call) bool

// Writes selects the writes to any of the resources.
func Writes(resources ...Resource) Match {
	return func(c Call) bool { return c.IsWrite() && slices.Contains(resources, c.Resource) }
}

// ObjectWrites selects the writes to the spec or metadata of the resources' objects.
func ObjectWrites(resources ...Resource) Match {
	return func(c Call) bool { return Writes(resources...)(c) && c.Subresource == "" }
}

// StatusWrites selects the writes to the status of a resource's objects.
func StatusWrites(resource Resource) Match {
	return func(c Call) bool { return Writes(resource)(c) && c.Subresource == "status" }
}

// Containing narrows m to the calls whose body holds text.
func (m Match) Containing(text string) Match {
	return func(c Call) bool { return m(c) && bytes.Contains(c.Body, []byte(text)) }
}

// IsWrite reports whether the call asks for a change.
func (c Call) IsWrite() bool {
	return slices.Contains([]Verb{Create, Update, Patch, Delete, Put}, c.Verb)
}

// Denied reports whether the API server refused the caller's identity or rights.
func (c Call) Denied() bool {
	return c.Status == http.StatusUnauthorized || c.Status == http.StatusForbidden
}

// Kind names the call without its object, as in "update machines/status".
func (c Call) Kind() string {
	return fmt.Sprintf("%s %s", c.Verb, path.Join(string(c.Resource), c.Subresource))
}

func (c Call) String() string { return c.Kind() + " " + c.Name }

const etcdServices = "/etcdserverpb."

var kubernetesPaths = request.RequestInfoFactory{
	APIPrefixes:          sets.NewString("api", "apis"),
	GrouplessAPIPrefixes: sets.NewString("api"),
}

// describe reads a request, and leaves it fit to be sent on.
func describe(r *http.Request) (Call, error) {
	method, forEtcd := strings.CutPrefix(r.URL.Path, etcdServices)
	if forEtcd && !strings.HasPrefix(method, "KV/") {
		// Among these are the streams, whose bodies do not end.
		return Call{Resource: Etcd, Verb: Verb(strings.ToLower(path.Base(method)))}, nil
	}
	var body []byte
	if r.Body != nil {
		var err error
		if body, err = io.ReadAll(r.Body); err != nil {
			return Call{}, err
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	if forEtcd {
		return describeKV(path.Base(method), body)
	}
	info, err := kubernetesPaths.NewRequestInfo(r)
	if err != nil {
		return Call{}, err
	}
	return Call{
		Verb: Verb(info.Verb), Resource: Resource(info.Resource), Subresource: info.Subresource, Namespace: info.Namespace, Name: info.Name,
		Body: body, objectPath: strings.TrimSuffix(r.URL.Path, "/"+info.Subresource),
	}, nil
}

// describeKV names a call to etcd's KV service. A transaction counts as its first write.
func describeKV(method string, frame []byte) (Call, error) {
	const grpcHeader = 5 // a compression flag and a length
	message := frame[min(grpcHeader, len(frame)):]
	var (
		get etcdserverpb.RangeRequest
		put = &etcdserverpb.PutRequest{}
		del = &etcdserverpb.DeleteRangeRequest{}
		txn etcdserverpb.TxnRequest
	)
	if into, ok := map[string]proto.Message{"Range": &get, "Put": put, "DeleteRange": del, "Txn": &txn}[method]; ok {
		if err := proto.Unmarshal(message, into); err != nil {
			return Call{}, fmt.Errorf("decode etcd's %s: %w", method, err)
		}
	}
	for _, op := range txn.GetSuccess() {
		if put, del = op.GetRequestPut(), op.GetRequestDeleteRange(); put != nil || del != nil {
			break
		}
	}
	switch {
	case put.GetKey() != nil:
		return Call{Resource: Etcd, Verb: Put, Name: string(put.GetKey()), Body: put.GetValue()}, nil
	case del.GetKey() != nil:
		return Call{Resource: Etcd, Verb: Delete, Name: string(del.GetKey())}, nil
	}
	return Call{Resource: Etcd, Verb: Get, Name: string(get.GetKey())}, nil
}
