package lease

import (
	"crypto/hpke"
	"encoding/base64"
	"encoding/json"
	"fmt"
)

// An install's image waits on the Host, which many may read, and its URLs may hold credentials.

// ImageSecret opens the images that are sealed to its Key.
type ImageSecret []byte

func installImageInfo(installation RequestID) []byte {
	return []byte("hostlease install image " + installation)
}

// Key is public. It is empty if there is none, and nothing can then be sealed.
func (s ImageSecret) Key() string {
	private, err := kem.DeriveKeyPair(s)
	if err != nil {
		return ""
	}
	return base64.StdEncoding.EncodeToString(private.PublicKey().Bytes())
}

// SealImage seals the image of one installation to an [ImageSecret.Key].
func SealImage(key string, installation RequestID, image Image) ([]byte, error) {
	public, err := Nonce(key).public()
	if err != nil {
		return nil, fmt.Errorf("read the key for the image: %w", err)
	}
	text, _ := json.Marshal(image) // strings always encode
	return hpke.Seal(public, kdf, aead, installImageInfo(installation), text)
}

// Open undoes SealImage.
func (s ImageSecret) Open(installation RequestID, sealed []byte) (image Image, _ error) {
	private, err := kem.DeriveKeyPair(s)
	if err != nil {
		return image, err
	}
	text, err := hpke.Open(private, kdf, aead, installImageInfo(installation), sealed)
	if err == nil {
		err = json.Unmarshal(text, &image)
	}
	return image, err
}
