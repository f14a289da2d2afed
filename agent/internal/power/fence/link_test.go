package fence

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	reference "github.com/bougou/go-ipmi/pkg/bmc"
	"github.com/bougou/go-ipmi/pkg/hal/mock"
	"github.com/bougou/go-ipmi/pkg/handlers"
	"github.com/bougou/go-ipmi/pkg/server"
	"github.com/bougou/go-ipmi/pkg/transport/udp"
	"github.com/bougou/go-ipmi/pkg/types"

	"github.com/hostlease/hostlease/agent/internal/config"
	"github.com/hostlease/hostlease/lease"
)

func TestUUIDIsNotReportedWhileTheSerialIsInDoubt(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	b := reference.New(reference.DeviceInfo{IPMIVersion: 0x20}, [16]byte{1}, mock.New())
	user, err := b.Users.Add(2, "u")
	must(err)
	user.SetPassword([]byte("p"))
	user.Enabled, user.ChannelAccess[1] = true, reference.UserChannelAccess{MaxPrivilege: reference.PrivilegeLevelAdministrator, Enabled: true}
	registry := handlers.NewRegistry()
	handlers.RegisterAllHandlers(registry)
	registry.RegisterFunc(types.CommandGetFRUInventoryAreaInfo, func(context.Context, *handlers.HandlerContext, []byte) ([]byte, types.CompletionCode, error) {
		const fruBusy = 0x81
		return nil, fruBusy, nil
	})
	socket, err := udp.Listen("127.0.0.1:0")
	must(err)
	s := server.NewServer(b, socket, server.WithHandlerRegistry(registry))
	go s.Serve(t.Context()) //nolint:errcheck // it ends with Close
	defer s.Close()
	password := filepath.Join(t.TempDir(), "password")
	must(os.WriteFile(password, []byte("p"), 0o600))

	link := Link{Entry: config.Fenced{Host: "h", Address: fmt.Sprintf("ipmi://%s?ciphersuite=17", socket.LocalAddr()), Username: "u", PasswordFile: password}}
	if got := link.Check(t.Context()); got.State != lease.BMCFailing || got.Server != (lease.Server{}) || !strings.Contains(got.Problem, "FRU") {
		t.Errorf("got %+v", got)
	}
}
