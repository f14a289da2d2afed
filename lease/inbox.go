package lease

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
)

// An agent has an inbox for its own host, and a fencer a second one. Each holds
// one order and has its own nonce, so that neither waits for the other or outdates it.

// address returns the inbox for an order, and the nonce that the order must echo.
func (r *Report) address(v Verb) (slot, Nonce, error) {
	switch {
	case !r.Knows(v):
		return "", "", fmt.Errorf("the agent does not know the order %q; upgrade hostlease-agent on that host", v)
	case v.ForFencer() && r.fencerNonce() != "":
		return fenceSlot, r.fencerNonce(), nil
	}
	return orderSlot, r.Nonce, nil
}

// fencerNonce is empty unless the agent has the second inbox.
func (r *Report) fencerNonce() Nonce {
	if r == nil || r.Fencer == nil {
		return ""
	}
	return r.Fencer.Nonce
}

// inbox is the agent's side of one.
type inbox struct {
	key     *nonceKey // nil from take until renew
	order   Order
	problem string
}

// renew makes a nonce if the last one is spent.
func (in *inbox) renew() (err error) {
	if in.key == nil {
		in.key, err = newNonceKey()
		in.problem = ""
	}
	return err
}

// receive keeps no order if the value is absent or stale.
func (in *inbox) receive(s slot, value []byte) {
	if in.order, in.problem = nil, ""; len(value) == 0 {
		return
	}
	// Nobody deletes a fencer's spent order, which may be of a later release.
	if s == fenceSlot && (in.key == nil || !bytes.Contains(value, []byte(in.key.nonce))) {
		return
	}
	sealed, err := decode[sealedOrder](s, value)
	if err == nil {
		in.order, err = in.key.accept(*sealed)
	}
	if err != nil {
		in.problem = err.Error()
	}
}

// sealedOrder is an Order as stored: one JSON object with the verb, the order's
// own fields, and the rest of these.
type sealedOrder struct {
	Order       Order  `json:"-"`
	Nonce       Nonce  `json:"nonce"`
	Sealed      []byte `json:"sealed,omitempty"`
	SealedImage []byte `json:"sealedImage,omitempty"`
}

// sealedFields has no methods, so that encoding/json reads its tags.
type sealedFields sealedOrder

func (o sealedOrder) MarshalJSON() ([]byte, error) {
	own, err := json.Marshal(o.Order)
	if err != nil {
		return nil, err
	}
	rest, err := json.Marshal(sealedFields(o))
	if err != nil {
		return nil, err
	}
	return slices.Concat(fmt.Appendf(nil, `{"verb":%q,%s,`, o.Order.Verb(), own[1:len(own)-1]), rest[1:]), nil
}

func (o *sealedOrder) UnmarshalJSON(data []byte) error {
	var head struct {
		sealedFields
		Verb Verb `json:"verb"`
	}
	if err := json.Unmarshal(data, &head); err != nil {
		return err
	}
	blank := head.Verb.kind().blank
	if blank == nil {
		return fmt.Errorf("verb %.40q is unknown", head.Verb)
	}
	order := reflect.New(reflect.TypeOf(blank))
	order.Elem().Set(reflect.ValueOf(blank))
	if err := json.Unmarshal(data, order.Interface()); err != nil {
		return err
	}
	*o = sealedOrder(head.sealedFields)
	if o.Order, _ = reflect.TypeAssert[Order](order.Elem()); o.Order.Verb() != head.Verb {
		return errors.New("its verb and its fields disagree")
	}
	return nil
}

func (o sealedOrder) validate() error {
	if o.Order == nil {
		return errors.New("it has no verb")
	}
	_, provisions := o.Order.(ProvisionOrder)
	if (provisions || o.Order.Verb() == FenceInstall) != (len(o.Sealed) > 0) || (o.Order.Verb() == Reinstall) != (len(o.SealedImage) > 0) {
		return errors.New("its verb and its sealed data disagree")
	}
	return o.Order.validate()
}

// notice tells an agent why the coordinator ignores it.
type notice struct {
	Message string `json:"message" lease:"message"`
}

func (notice) validate() error { return nil }
