package install

import (
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// setClock sets the hardware's too, by which the new system judges its first certificates.
func setClock(now time.Time) error {
	if now.IsZero() {
		return errors.New("the gate has not told the time")
	}
	if err := unix.ClockSettime(unix.CLOCK_REALTIME, new(unix.NsecToTimespec(now.UnixNano()))); err != nil {
		return fmt.Errorf("set the clock: %w", err)
	}
	rtc, err := os.Open("/dev/rtc0")
	if err != nil {
		return err
	}
	defer rtc.Close()
	now = now.UTC().Add(time.Second) // it drops the fraction, and must not fall behind a new certificate
	return unix.IoctlSetRTCTime(int(rtc.Fd()), &unix.RTCTime{
		Year: int32(now.Year() - 1900), Mon: int32(now.Month() - 1), Mday: int32(now.Day()),
		Hour: int32(now.Hour()), Min: int32(now.Minute()), Sec: int32(now.Second()),
	})
}
