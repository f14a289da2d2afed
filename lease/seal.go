package lease

import (
	"cmp"
	"crypto/ecdh"
	"crypto/hpke"
	"encoding/base64"
	"encoding/json"
	"fmt"
)

// Nonce is a public key whose private half exists only in an agent's memory,
// and only until it takes an order. An order must echo it, which proves that
// the order is fresh. Bootstrap data is sealed to it with HPKE (RFC 9180), so
// etcd's history and backups hold nothing that can be opened later.
type Nonce string

var (
	kem  = hpke.DHKEM(ecdh.X25519())
	kdf  = hpke.HKDFSHA256()
	aead = hpke.ChaCha20Poly1305()
)

type nonceKey struct {
	nonce   Nonce
	private hpke.PrivateKey
}

func newNonceKey() (*nonceKey, error) {
	private, err := kem.GenerateKey()
	if err != nil {
		return nil, fmt.Errorf("make a nonce: %w", err)
	}
	return &nonceKey{Nonce(base64.StdEncoding.EncodeToString(private.PublicKey().Bytes())), private}, nil
}

func (n Nonce) public() (hpke.PublicKey, error) {
	raw, err := base64.StdEncoding.DecodeString(string(n))
	public, invalid := kem.NewPublicKey(raw)
	return public, cmp.Or(err, invalid)
}

// sealInfo ties sealed data to its binding.
func sealInfo(b BindingID) []byte  { return []byte("hostlease bootstrap " + b) }
func imageInfo(b BindingID) []byte { return []byte("hostlease image " + b) }

func ticketInfo(o InstallOrder) []byte {
	return []byte("hostlease ticket " + o.Target + " " + string(o.Request))
}

func seal(to Nonce, order Order) (sealedOrder, error) {
	out := sealedOrder{Order: order, Nonce: to}
	if o, ok := order.(InstallOrder); ok {
		public, err := to.public()
		if err != nil {
			return out, fmt.Errorf("read the fencer's nonce: %w", err)
		}
		out.Sealed, err = hpke.Seal(public, kdf, aead, ticketInfo(o), o.Ticket.Encode())
		return out, err
	}
	o, _ := order.(ProvisionOrder)
	if len(o.Bootstrap) == 0 {
		return out, nil
	}
	if len(o.Bootstrap) > MaxBootstrapBytes {
		return out, fmt.Errorf("bootstrap data has %d bytes, and the limit is %d", len(o.Bootstrap), MaxBootstrapBytes)
	}
	public, err := to.public()
	if err != nil {
		return out, fmt.Errorf("read the agent's nonce: %w", err)
	}
	out.Sealed, err = hpke.Seal(public, kdf, aead, sealInfo(o.Binding), o.Bootstrap)
	if err != nil || o.Image == (Image{}) {
		return out, err
	}
	image, _ := json.Marshal(o.Image) // strings always encode
	out.SealedImage, err = hpke.Seal(public, kdf, aead, imageInfo(o.Binding), image)
	return out, err
}

// accept returns nil for an order that does not echo this nonce. A nil key is
// one that has been spent.
func (k *nonceKey) accept(sealed sealedOrder) (Order, error) {
	if k == nil || sealed.Nonce != k.nonce {
		return nil, nil
	}
	return k.open(sealed)
}

func (k *nonceKey) open(sealed sealedOrder) (_ Order, err error) {
	if o, ok := sealed.Order.(InstallOrder); ok {
		text, err := hpke.Open(k.private, kdf, aead, ticketInfo(o), sealed.Sealed)
		if err == nil {
			o.Ticket, err = ParseTicket(text)
		}
		if err != nil {
			return nil, fmt.Errorf("open the ticket for host %s: %w", o.Target, err)
		}
		return o, nil
	}
	o, ok := sealed.Order.(ProvisionOrder)
	if !ok {
		return sealed.Order, nil
	}
	if o.Bootstrap, err = hpke.Open(k.private, kdf, aead, sealInfo(o.Binding), sealed.Sealed); err != nil {
		return nil, fmt.Errorf("open the bootstrap data of binding %s: %w", o.Binding, err)
	}
	if len(sealed.SealedImage) == 0 {
		return o, nil
	}
	image, err := hpke.Open(k.private, kdf, aead, imageInfo(o.Binding), sealed.SealedImage)
	if err == nil {
		err = json.Unmarshal(image, &o.Image)
	}
	if err != nil {
		return nil, fmt.Errorf("open the image of binding %s: %w", o.Binding, err)
	}
	return o, nil
}
