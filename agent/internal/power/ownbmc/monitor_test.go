package ownbmc

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lease"
)

// rig runs a Monitor on a simulated clock, so that hours take no time. Its BMC
// is outside the simulation, and has one system and no sessions.
type rig struct {
	*testing.T
	*Monitor
	dir                        string
	requests, rejected, resets atomic.Int32
	// status, if set, answers every request. hangUp drops the connection.
	status      atomic.Int32
	serial      atomic.Value
	certificate atomic.Pointer[tls.Certificate]
}

const hangUp = -1

func (r *rig) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.requests.Add(1)
	switch _, password, sent := request.BasicAuth(); {
	case r.status.Load() == hangUp:
		panic(http.ErrAbortHandler)
	case r.status.Load() != 0:
		w.WriteHeader(int(r.status.Load()))
	case !sent:
		fmt.Fprint(w, "{}")
	case password != "right":
		r.rejected.Add(1)
		w.WriteHeader(http.StatusUnauthorized)
	case request.Method == http.MethodPost:
		r.resets.Add(1)
	default:
		fmt.Fprintf(w, `{"SerialNumber":%q,"PowerState":"On","Status":{"Health":"Critical"},"Actions":{"#ComputerSystem.Reset":{"target":"/reset"}}}`, r.serial.Load())
	}
}

func monitored(t *testing.T, password string, test func(*rig)) {
	r := &rig{T: t, dir: t.TempDir()}
	r.serial.Store("S1")
	r.write("sys/class/dmi/id/product_serial", "S1\n")
	r.write("password", password)
	server := httptest.NewUnstartedServer(r)
	server.Config.SetKeepAlivesEnabled(false) // an idle connection would stop the clock
	r.renewCertificate()
	server.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		return &tls.Config{Certificates: []tls.Certificate{*r.certificate.Load()}}, nil
	}}
	server.StartTLS()
	defer server.Close()
	settings := config.BMC{
		Address: "redfish+" + server.URL + "/system", Username: "u",
		PasswordFile: filepath.Join(r.dir, "password"), CAFile: filepath.Join(r.dir, "ca.crt"),
	}
	synctest.Test(t, func(t *testing.T) {
		r.T, r.Monitor = t, NewMonitor(settings, r.dir, slog.New(slog.DiscardHandler))
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		go r.Monitor.Run(ctx)
		test(r)
	})
}

// renewCertificate gives the BMC a new one, and the agent's CA file too.
func (r *rig) renewCertificate() {
	key := ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
	template := &x509.Certificate{NotAfter: time.Now().AddDate(1, 0, 0), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		r.Fatal(err)
	}
	r.certificate.Store(&tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key})
	r.write("ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})))
}

func (r *rig) write(name, text string) {
	path := filepath.Join(r.dir, name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o600)); err != nil {
		r.Fatal(err)
	}
}

// after lets simulated time pass, and returns the news, or zero if there is none.
func (r *rig) after(d time.Duration) (news lease.BMC) {
	time.Sleep(d)
	synctest.Wait()
	select {
	case news = <-r.News():
	default:
	}
	return news
}

func (r *rig) want(got lease.BMC, state lease.BMCState, problem string) {
	r.Helper()
	if got.State != state || !strings.Contains(got.Problem, problem) {
		r.Errorf("got %+v, want state %q and a problem with %q", got, state, problem)
	}
}

func TestIdleMonitorAsksOnceAMinute(t *testing.T) {
	monitored(t, "right", func(r *rig) {
		r.want(r.after(0), lease.BMCReady, "")
		r.requests.Store(0)
		r.want(r.after(time.Hour), "", "")
		if n := r.requests.Load(); n != 60 {
			r.Errorf("%d requests in an hour, want 60", n)
		}
	})
}

func TestRejectedLoginsBackOff(t *testing.T) {
	monitored(t, "wrong", func(r *rig) {
		r.want(r.after(0), lease.BMCUnauthorized, "bmc.passwordFile")
		if err := <-r.Command(bmc.Cycle); !errors.Is(err, bmc.ErrUnauthorized) {
			r.Errorf("an order meanwhile gives %v", err)
		}
		for i, pause := range []time.Duration{14 * time.Minute, 2 * time.Minute, 30 * time.Minute} {
			if r.after(pause); int(r.rejected.Load()) != i+1 {
				r.Errorf("%d rejected logins after another %s, want %d", r.rejected.Load(), pause, i+1)
			}
		}
		r.write("password", "right")
		r.want(r.after(mendInterval), lease.BMCReady, "")
	})
}

func TestUnreadablePasswordFile(t *testing.T) {
	monitored(t, "", func(r *rig) {
		news := r.after(0)
		r.want(news, lease.BMCFailing, "password is empty")
		r.want(news, lease.BMCFailing, "BMC redfish://")
		r.write("password", "right")
		r.want(r.after(mendInterval), lease.BMCReady, "")
	})
}

func TestFailingBMC(t *testing.T) {
	monitored(t, "right", func(r *rig) {
		r.after(0)
		const pollInterval = pollInterval + 2*time.Second // with the retries
		r.status.Store(hangUp)
		news := r.after(pollInterval)
		if r.want(news, lease.BMCFailing, "unreachable"); news.Health != "Critical" || news.Power != "" {
			r.Errorf("got %+v, want the fault remembered and the power unknown", news)
		}
		r.want(r.after(10*pollInterval), "", "")
		r.status.Store(http.StatusInternalServerError)
		r.want(r.after(pollInterval), lease.BMCFailing, "HTTP 500")
		r.status.Store(0)
		r.want(r.after(pollInterval), lease.BMCReady, "")
	})
}

func TestRenewedCertificateNeedsNoRestart(t *testing.T) {
	monitored(t, "right", func(r *rig) {
		r.after(0)
		r.renewCertificate()
		r.after(2 * pollInterval)
		if err := <-r.Command(bmc.Cycle); err != nil {
			r.Error(err)
		}
	})
}

func TestOwnershipIsProvedBeforeEachCommand(t *testing.T) {
	monitored(t, "right", func(r *rig) {
		r.after(0)
		r.serial.Store("S2") // the address was given to another BMC
		if err := <-r.Command(bmc.TurnOff); !errors.Is(err, bmc.ErrForeign) || r.resets.Load() != 0 {
			r.Errorf("got %v and %d resets, want a refusal", err, r.resets.Load())
		}
		r.want(r.after(0), lease.BMCForeign, "S2")
	})
}

func TestOrderedPowerOffIsCorrected(t *testing.T) {
	monitored(t, "right", func(r *rig) {
		err := <-r.Command(bmc.TurnOff)
		if first, later := r.after(0).Power, r.after(pollInterval).Power; err != nil || first != lease.PowerOffOrdered || later != lease.PowerIsOn {
			r.Errorf("got %v, %q and then %q; want it ordered, and then on, as the BMC says", err, first, later)
		}
	})
}
