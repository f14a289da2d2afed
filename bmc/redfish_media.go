package bmc

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// An insert that comes too soon after an eject gets a 5xx.
const (
	insertTries = 3
	insertPause = 3 * time.Second
)

// insertion starts as Image alone, since some BMCs refuse what others demand.
type insertion struct {
	Image                string
	TransferProtocolType string `json:",omitempty"`
	TransferMethod       string `json:",omitempty"`
	UserName             string `json:",omitempty"`
	Password             string `json:",omitempty"`
}

// completed adds the parameters that a refusal names.
func (i insertion) completed(refusal []byte) insertion {
	if bytes.Contains(refusal, []byte("TransferProtocolType")) {
		scheme, _, _ := strings.Cut(i.Image, ":")
		i.TransferProtocolType = strings.ToUpper(scheme)
	}
	if bytes.Contains(refusal, []byte("TransferMethod")) {
		i.TransferMethod = "Stream"
	}
	if bytes.Contains(refusal, []byte("UserName")) || bytes.Contains(refusal, []byte("Password")) {
		i.UserName, i.Password = "none", "none"
	}
	return i
}

// slotState is the PATCH for a slot that has no actions.
type slotState struct {
	Image          *string
	Inserted       bool
	WriteProtected bool `json:",omitempty"`
}

func (r *redfish) Insert(ctx context.Context, image string) (Slot, error) {
	if err := CheckImageURL(image); err != nil {
		return Slot{}, err
	}
	var failed error
	for try := 1; ; try++ {
		slots, err := r.slots(ctx)
		if err != nil {
			return Slot{}, cmp.Or(failed, err)
		}
		if i := slices.IndexFunc(slots, func(s slot) bool { return s.Inserted }); i >= 0 {
			s, wanted := slots[i].public(), Slot{Image: shownImage(image)}
			// After an answer that left doubt, the file's name is proof enough.
			if slots[i].Image == image || failed != nil && s.File() == wanted.File() {
				return s, nil
			}
			return Slot{}, Occupied(s)
		}
		if try > insertTries {
			return Slot{}, failed
		}
		var path string
		if path, failed = r.insertIntoAny(ctx, slots, image); failed == nil {
			return r.awaitSlot(ctx, path, true)
		}
		if !inDoubt(failed) && !errors.Is(failed, ErrBusy) || !sleep(ctx, max(insertPause, retryAfter(failed))) {
			return Slot{}, failed
		}
	}
}

// Occupied is the ErrOccupied of a slot.
func Occupied(s Slot) error {
	return fmt.Errorf("%w (%.60s); if nobody needs it, run 'hostlease-agent media eject --bmc ADDRESS'", ErrOccupied, cmp.Or(s.File(), s.Path))
}

// insertIntoAny goes on to the next slot if one refuses.
func (r *redfish) insertIntoAny(ctx context.Context, slots []slot, image string) (path string, err error) {
	var refused error
	for _, s := range slices.DeleteFunc(slots, slot.forConsole) {
		if s.Image != "" && !s.isoConfig {
			_ = r.sendEject(ctx, s) // it is empty, but some BMCs hold on to the last image
			if s, err = r.slot(ctx, s.path); err != nil {
				return "", err
			}
		}
		switch err := r.licensed(r.sendInsert(ctx, s, image)); {
		case refusedWith(err, http.StatusBadRequest):
			refused = cmp.Or(refused, err)
		case !refusedWith(err, http.StatusMethodNotAllowed, http.StatusNotImplemented):
			return s.path, err
		}
	}
	return "", cmp.Or(refused, fmt.Errorf("%w: none of its slots takes an image over Redfish", ErrUnsupported))
}

func (r *redfish) sendInsert(ctx context.Context, s slot, image string) error {
	target := pathOf(s.Actions.Insert.Target)
	switch {
	case s.isoConfig:
		u, err := url.Parse(image)
		if err == nil {
			err = patchResource(ctx, r, s.path, s.ETag, isoShare{u.Scheme + "://" + u.Host, u.RequestURI()})
		}
		if err != nil {
			return err
		}
		return postMedia(ctx, r, s.path+"/Actions/IsoConfig.Mount", struct{}{})
	case target == "":
		return patchResource(ctx, r, s.path, s.ETag, slotState{&image, true, true})
	}
	for sent := (insertion{Image: image}); ; {
		err := postMedia(ctx, r, target, sent)
		more := sent.completed(r.transport.last.body)
		if !refusedWith(err, http.StatusBadRequest) || more == sent {
			return err
		}
		sent = more
	}
}

func (r *redfish) Eject(ctx context.Context, which Slot) error {
	return retry(ctx, insertTries, func() error {
		s, err := r.slot(ctx, which.Path)
		switch {
		case err != nil, !s.Inserted && s.Image == "":
			return err
		case s.forConsole():
			return fmt.Errorf("%w: %s belongs to the BMC's web console; eject it there", ErrUnsupported, printable(s.path))
		}
		if err = r.licensed(r.sendEject(ctx, s)); err == nil {
			_, err = r.awaitSlot(ctx, s.path, false)
		} else if after, unread := r.slot(ctx, s.path); unread == nil && !after.Inserted {
			return nil
		}
		return err
	})
}

func (r *redfish) sendEject(ctx context.Context, s slot) error {
	insert, eject := pathOf(s.Actions.Insert.Target), pathOf(s.Actions.Eject.Target)
	switch {
	case s.isoConfig:
		return postMedia(ctx, r, s.path+"/Actions/IsoConfig.UnMount", struct{}{})
	case eject != "":
		return postMedia(ctx, r, eject, struct{}{})
	case strings.HasSuffix(insert, ".InsertMedia"): // Supermicro's X13 may not list the other
		err := postMedia(ctx, r, strings.TrimSuffix(insert, "InsertMedia")+"EjectMedia", struct{}{})
		if !refusedWith(err, http.StatusNotFound, http.StatusMethodNotAllowed) {
			return err
		}
	}
	return patchResource(ctx, r, s.path, s.ETag, slotState{})
}

func postMedia[T any](ctx context.Context, r *redfish, target string, body T) error {
	return r.call(ctx, "POST "+target[strings.LastIndex(target, "/")+1:], func() (*http.Response, error) { return r.api.Post(target, body) })
}
