package lab

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/hostlease/hostlease/coordinator/api/v1alpha1"
)

// ImagePassword is in the URL of every served image, and must show up nowhere.
const ImagePassword = "tango-lima-7"

// ServedImage is a file that the lab's hosts can download.
type ServedImage struct {
	v1alpha1.Image
	// Stall makes each download stop halfway, until its client leaves.
	Stall atomic.Bool
	// Started and Ended count the downloads. Each change is an event for Wait.
	Started, Ended atomic.Int32
}

// ServeImage serves a file over HTTP, to those who know the password.
func (l *Lab) ServeImage(path string) *ServedImage {
	l.t.Helper()
	file, err := os.Open(path)
	l.Must(err)
	sum := sha256.New()
	size, err := io.Copy(sum, file)
	l.Must(err)
	listener, err := net.Listen("tcp", l.addressForHosts())
	l.Must(err)
	s := &ServedImage{Image: v1alpha1.Image{
		URL: fmt.Sprintf("http://lab:%s@%s/image", ImagePassword, listener.Addr()), Checksum: fmt.Sprintf("sha256:%x", sum.Sum(nil)),
	}}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer l.changes.notify()
		defer s.Ended.Add(1)
		s.Started.Add(1)
		l.changes.notify()
		switch _, password, _ := r.BasicAuth(); {
		case password != ImagePassword || r.URL.Path != "/image":
			http.NotFound(w, r)
		case s.Stall.Load():
			w.Header().Set("Content-Length", fmt.Sprint(size))
			_, _ = io.Copy(w, io.NewSectionReader(file, 0, size/2)) // the client may leave at any time
			<-r.Context().Done()
		default:
			http.ServeContent(w, r, "", time.Time{}, io.NewSectionReader(file, 0, size))
		}
	})}
	go server.Serve(listener) //nolint:errcheck // it ends when it is closed
	l.t.Cleanup(func() {
		server.Close()
		file.Close()
	})
	return s
}
