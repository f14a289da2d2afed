package bmcs

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hostlease/hostlease/bmc"
	"github.com/hostlease/hostlease/lab/internal/redfish"
)

const isoText = "the bytes of an ISO image"

// serveISO returns an image's URL.
func serveISO(t *testing.T) string {
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/boot.iso") {
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(isoText))
		} else {
			http.NotFound(w, r)
		}
	}))
	t.Cleanup(web.Close)
	return web.URL + "/boot.iso"
}

// tryMedium inserts, boots twice and ejects, and then does it all again.
func tryMedium(t *testing.T, s *redfish.Server) {
	conn, image := connect(t, s), serveISO(t)
	media, err := bmc.MediaOf(conn)
	must(t, err)
	boots := make(chan bool, 1)
	s.OnBoot(func(fromMedium bool) { boots <- fromMedium })
	bootsFromMedium := func() bool {
		must(t, bmc.Change(bounded(t), conn, bmc.Cycle, nil))
		return <-boots
	}
	earlier, err := media.Override(bounded(t))
	must(t, err)
	slot, err := media.Insert(bounded(t), image)
	must(t, err)
	want(t, "file", slot.File(), "boot.iso")
	r, size, _ := s.Medium()
	text, err := io.ReadAll(io.NewSectionReader(r, 4, size-4))
	must(t, err)
	want(t, "medium", string(text), isoText[4:])

	must(t, media.BootMedium(bounded(t)))
	must(t, media.RestoreOverride(bounded(t), earlier))
	now, err := media.Override(bounded(t))
	must(t, err)
	want(t, "override", now, earlier)
	want(t, "from the medium, after the undo", bootsFromMedium(), false)

	must(t, media.BootMedium(bounded(t)))
	want(t, "from the medium", bootsFromMedium(), true)
	want(t, "from the medium, a second time", bootsFromMedium(), false)

	must(t, media.Eject(bounded(t), slot))
	want(t, "medium after the eject", s.MediumURL(), "")
	must(t, media.Eject(bounded(t), slot))
	_, err = media.Insert(bounded(t), image)
	must(t, err)
	want(t, "medium after another insert", s.MediumURL(), image)
}

func TestMediaQuirks(t *testing.T) {
	t.Parallel()
	for _, quirks := range [][]redfish.Quirk{
		{"none"}, {redfish.MediaOnManager}, {redfish.OnlyDVD}, {redfish.MediaByPatch}, {redfish.MediaByPatch, redfish.WeakETag},
		{redfish.MediaByPatch, redfish.ShowsOldImage}, {redfish.NoEjectAction}, {redfish.IsoConfig}, {redfish.FirstSlotRefuses},
		{redfish.ImageAlone}, {redfish.NeedsProtocol, redfish.NeedsStream, redfish.NeedsUser}, {redfish.NeedsPlainURL},
		{redfish.HidesURL}, {redfish.InsertTooSoon}, {redfish.ShowsOldImage}, {redfish.EjectsThen500}, {redfish.BootsUsbCd},
		{redfish.ListsUsbCdInVain}, {redfish.BootsByImport, redfish.JobInTheWay}, {redfish.BootInSettings}, {redfish.InPOST},
		{redfish.NeedsWholeBoot}, {redfish.RefusesUnchanged},
	} {
		t.Run(string(quirks[len(quirks)-1]), func(t *testing.T) {
			t.Parallel()
			tryMedium(t, quirky(t, quirks...))
		})
	}
}

func TestMediaOnCapturedTrees(t *testing.T) {
	t.Parallel()
	folder := capturedTrees(t)
	for _, name := range []string{"dell-idrac9-r750", "dmtf-rackmount1", "hpe-ilo5-dl385", "lenovo-xcc-sr670v2", "supermicro-sys821ge"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := serve(t, redfish.Config{Tree: filepath.Join(folder, name)})
			onRedfish(t, s.Address()).prints("media eject", "ejected")
			tryMedium(t, s)
		})
	}
	s := serve(t, redfish.Config{Tree: filepath.Join(folder, "openbmc-stock")})
	onRedfish(t, s.Address()).fails(1, "media status", "no virtual CD")
}

func TestMediaCommands(t *testing.T) {
	t.Parallel()
	s, image := quirky(t), serveISO(t)
	c := onRedfish(t, s.Address())
	c.prints("media status", redfish.SlotPath+":  empty")
	c.prints("media insert "+image+"?key=hidden", "inserted")
	c.prints("media status", redfish.SlotPath+":  inserted "+image)
	want(t, "override", s.Boot(redfish.SystemPath), "None Disabled")
	c.prints("media insert --boot "+image+"?key=hidden", "inserted")
	want(t, "override", s.Boot(redfish.SystemPath), "Cd Once")

	c.fails(1, "media insert "+image+"2", "another medium is inserted (boot.iso)", "media eject")
	var status struct{ Image string }
	stdout, _ := c.exits(0, "media status -o json")
	must(t, json.Unmarshal([]byte(stdout), &status))
	want(t, "image", status.Image, image)

	s.Set(redfish.IgnoresEject)
	c.with(shortTimeout).fails(1, "media eject", "did not confirm")
	s.Clear(redfish.IgnoresEject)
	c.prints("media eject", "ejected")
	c.prints("media eject", "ejected")

	c.fails(1, "media insert "+strings.Replace(image, "boot", "absent", 1), "CouldNotEstablishConnection", "can reach the URL")
	c.fails(2, "media insert boot.iso", "needs a URL")
	c.fails(2, "media insert "+strings.Replace(image, "//", "//u:p@", 1), "credentials")
	c.fails(2, "media", "name a command")
}

func TestEjectTakesBackOnlyTheMediumsBoot(t *testing.T) {
	t.Parallel()
	for _, quirk := range []redfish.Quirk{"none", redfish.BootsUsbCd, redfish.BootsByImport, redfish.BootInSettings} {
		s, image := quirky(t, quirk), serveISO(t)
		c, boots := onRedfish(t, s.Address()), make(chan bool, 1)
		s.OnBoot(func(fromMedium bool) { boots <- fromMedium })
		c.prints("media insert --boot "+image, "inserted")
		c.prints("media eject", "ejected")
		c.prints("media insert "+image, "inserted")
		must(t, bmc.Change(bounded(t), connect(t, s), bmc.Cycle, nil))
		want(t, string(quirk)+": from the next medium", <-boots, false)
	}
	s := quirky(t)
	c := onRedfish(t, s.Address())
	c.exits(0, "boot pxe")
	c.prints("media eject", "ejected")
	want(t, "another's override", s.Boot(redfish.SystemPath), "Pxe Once")
}

func TestMediaRefusals(t *testing.T) {
	t.Parallel()
	for quirk, phrase := range map[redfish.Quirk]string{
		redfish.NoMedia: "no virtual CD", redfish.NoLicence: "needs a licence", redfish.OnlyHTTPS: "FormatError",
		redfish.ImageUnreachable: "can reach the URL", redfish.ImportFails: "first boot device failed",
	} {
		onRedfish(t, quirky(t, quirk, redfish.BootsByImport).Address()).fails(1, "media insert --boot "+serveISO(t), phrase)
	}
}
