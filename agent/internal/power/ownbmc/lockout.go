package ownbmc

import (
	"errors"
	"fmt"
	"time"

	"github.com/hostlease/hostlease/bmc"
)

// BMCs lock an account after as few as three failures in ten minutes.
const firstLoginPause, lastLoginPause = 15 * time.Minute, 6 * time.Hour

// Logins keeps a password that a BMC has rejected from being tried again soon.
type Logins struct {
	password string
	rejected error
	retryAt  time.Time
	pause    time.Duration
}

// Try calls login, or returns the rejection that still stands for this password.
func (l *Logins) Try(password string, login func() error) error {
	if password != l.password {
		*l = Logins{password: password}
	}
	if l.rejected != nil && time.Now().Before(l.retryAt) {
		return l.rejected
	}
	err := login()
	switch l.rejected = nil; {
	case err == nil:
		l.pause = 0
	case errors.Is(err, bmc.ErrUnauthorized):
		l.pause = min(max(2*l.pause, firstLoginPause), lastLoginPause)
		l.rejected = fmt.Errorf("%w (so as not to lock the account, the next try waits for the password to change, or %s)", err, l.pause)
		l.retryAt = time.Now().Add(l.pause)
		return l.rejected
	}
	return err
}
