package redfish

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

var fetcher = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{}}

// medium is an inserted image, which stays on its web server.
type medium struct {
	slot, url string
	size      int64
	ejected   atomic.Bool
}

// ReadAt makes one Range request.
func (m *medium) ReadAt(p []byte, offset int64) (int, error) {
	switch {
	case m.ejected.Load():
		return 0, errors.New("the medium was ejected")
	case offset >= m.size:
		return 0, io.EOF
	case len(p) == 0:
		return 0, nil
	}
	request, err := http.NewRequest(http.MethodGet, m.url, nil)
	if err != nil {
		return 0, err
	}
	length := min(int64(len(p)), m.size-offset)
	request.Header.Set("Range", fmt.Sprintf("bytes=%d-%d", offset, offset+length-1))
	response, err := fetcher.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent {
		return 0, fmt.Errorf("a range of the medium got %s", response.Status)
	}
	n, err := io.ReadFull(response.Body, p[:length])
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// Medium returns what was inserted through Redfish. Each read is a Range
// request, and fails after an eject. It may be called from OnBoot and OnPower.
func (s *Server) Medium() (r io.ReaderAt, size int64, inserted bool) {
	m := s.medium.Load()
	if m == nil {
		return nil, 0, false
	}
	return m, m.size, true
}

// MediumURL returns where the medium is read from, or "" if there is none.
func (s *Server) MediumURL() string {
	if m := s.medium.Load(); m != nil {
		return m.url
	}
	return ""
}

// routeMedia answers the changes that concern virtual media.
func (s *Server) routeMedia(r *http.Request, target string, sent Resource) (a answer, handled bool) {
	slot, action, _ := strings.Cut(target, "/Actions/")
	isSlot := s.tree[slot]["MediaTypes"] != nil
	switch {
	case r.Method == http.MethodPost && strings.HasSuffix(action, ".ImportSystemConfiguration"):
		return s.importConfiguration(at[string](sent, "ImportBuffer")), true
	case r.Method == http.MethodGet, !isSlot && (slot != isoConfig || !s.quirks[IsoConfig]):
		return answer{}, false
	case s.quirks[NoLicence]:
		return refuse(http.StatusBadRequest, "iLO.2.14.LicenseKeyRequired"), true
	case !isSlot:
		return s.configureISO(action, sent), true
	}
	_, hasAction := at[Resource](s.tree[slot], "Actions")[insertAction]
	_, etag := s.etags(slot)
	switch id := path.Base(slot); {
	case hasAction != (r.Method == http.MethodPost), strings.HasPrefix(id, "Remote"), strings.HasPrefix(id, "RDOC"), id == "KVM":
		return refuse(http.StatusMethodNotAllowed, "Base.1.0.ActionNotSupported"), true
	case !hasAction && r.Header.Get("If-Match") != etag:
		return refuse(http.StatusPreconditionFailed, "Base.1.0.PreconditionFailed"), true
	case action == "VirtualMedia.EjectMedia", !hasAction && sent["Inserted"] == false:
		return s.eject(slot), true
	}
	return s.insert(slot, sent), true
}

func missing(parameter string) answer {
	return answer{status: http.StatusBadRequest, body: Resource{"error": Resource{"@Message.ExtendedInfo": []any{Resource{
		"MessageId": "Base.1.0.ActionParameterMissing", "Message": "The action requires the parameter " + parameter + ".",
	}}}}}
}

func (s *Server) insert(slot string, sent Resource) answer {
	m := &medium{slot: slot, url: at[string](sent, "Image")}
	switch {
	case s.quirks[ImageAlone] && (sent["Inserted"] != nil || sent["WriteProtected"] != nil):
		return refuse(http.StatusBadRequest, "Base.1.0.ActionParameterUnknown")
	case s.quirks[NeedsProtocol] && sent["TransferProtocolType"] != "HTTP":
		return missing("TransferProtocolType")
	case s.quirks[NeedsStream] && sent["TransferMethod"] != "Stream":
		return missing("TransferMethod")
	case s.quirks[NeedsUser] && (at[string](sent, "UserName") == "" || at[string](sent, "Password") == ""):
		return missing("UserName")
	case s.quirks[NeedsPlainURL] && (!strings.HasSuffix(m.url, ".iso") || strings.ContainsAny(m.url, "?=&")),
		s.quirks[OnlyHTTPS] && !strings.HasPrefix(m.url, "https:"):
		return refuse(http.StatusBadRequest, "Base.1.0.ActionParameterValueFormatError")
	case s.tree[slot]["Inserted"] == true, s.strikes(InsertTooSoon):
		return refuse(http.StatusInternalServerError, "IDRAC.2.8.VRM0012")
	case s.quirks[ImageUnreachable], !s.quirks[NeverFetches] && !m.measure():
		return refuse(http.StatusBadRequest, "Base.1.0.CouldNotEstablishConnection")
	}
	s.medium.Store(m)
	s.tree[slot]["Image"], s.tree[slot]["Inserted"] = m.url, true
	if s.quirks[HidesImage] {
		s.tree[slot]["Image"] = nil
	}
	if s.quirks[HidesURL] {
		s.tree[slot]["Image"], s.tree[slot]["ImageName"] = nil, path.Base(m.url)
	}
	return answer{status: http.StatusNoContent}
}

// measure is all that an insert asks of the web server.
func (m *medium) measure() bool {
	response, err := fetcher.Head(m.url)
	if err != nil {
		return false
	}
	response.Body.Close()
	m.size = response.ContentLength
	return response.StatusCode == http.StatusOK
}

func (s *Server) eject(slot string) answer {
	switch {
	case s.quirks[IgnoresEject]:
		return answer{status: http.StatusNoContent}
	case s.tree[slot]["Inserted"] != true:
		return refuse(http.StatusInternalServerError, "IDRAC.2.8.VRM0009")
	}
	if m := s.medium.Load(); m != nil && m.slot == slot {
		m.ejected.Store(true)
		s.medium.Store(nil)
	}
	if s.tree[slot]["Inserted"] = false; !s.quirks[ShowsOldImage] {
		s.tree[slot]["Image"], s.tree[slot]["ImageName"] = nil, nil
	}
	if s.quirks[EjectsThen500] {
		return refuse(http.StatusInternalServerError, "Base.1.0.InternalError")
	}
	return answer{status: http.StatusNoContent}
}

// configureISO lists a slot only while it is mounted.
func (s *Server) configureISO(action string, sent Resource) answer {
	const slot = isoSlots + "/CD1"
	if s.tree[slot] == nil {
		s.tree[slot] = Resource{}
	}
	a, config := answer{status: http.StatusOK}, s.tree[isoConfig]
	switch action {
	case "IsoConfig.Mount":
		a = s.insert(slot, Resource{"Image": at[string](config, "Host") + at[string](config, "Path")})
	case "IsoConfig.UnMount":
		a = s.eject(slot)
	default:
		config["Host"], config["Path"] = sent["Host"], sent["Path"]
	}
	if s.tree[isoSlots]["Members"] = []any{}; s.tree[slot]["Inserted"] == true {
		s.tree[isoSlots]["Members"] = []any{link(slot)}
	}
	return a
}

// importConfiguration knows only the first boot device, and answers with a task.
func (s *Server) importConfiguration(xml string) answer {
	const task = rootPath + "/TaskService/Tasks/JID_1"
	if s.strikes(JobInTheWay) {
		return refuse(http.StatusBadRequest, "IDRAC.2.8.RAC0679")
	}
	s.tree[task] = Resource{"TaskState": "Completed", "TaskStatus": "OK"}
	if s.quirks[ImportFails] {
		s.tree[task]["TaskStatus"] = "Critical"
	} else {
		s.importedBoot = strings.Contains(xml, `FirstBootDevice">VCD-DVD<`) && strings.Contains(xml, `BootOnce">Enabled<`)
	}
	return answer{status: http.StatusAccepted, header: map[string]string{"Location": task}}
}

// OnBoot has f called at each power-on or restart, just after OnPower's function.
// Like that, it may call no method of the Server but Medium and MediumURL.
func (s *Server) OnBoot(f func(fromMedium bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.onBoot = f
}

func (s *Server) resetAndBoot(target string, header http.Header, kind string) answer {
	before := len(s.counts.Resets)
	a := s.reset(target, header, kind)
	if len(s.counts.Resets) == before || endStates[kind] != "On" || s.quirks[IgnoresPower] {
		return a
	}
	for _, system := range s.tree.systems() {
		if strings.HasSuffix(at[string](system, "Actions", resetAction, "target"), target) {
			s.boot(system)
		}
	}
	return a
}

// boot spends an override that was for one boot.
func (s *Server) boot(system Resource) {
	wanted := "Cd"
	if slices.Contains(at[[]any](system, "Boot", bootTarget+allowable), "UsbCd") && !s.quirks[ListsUsbCdInVain] {
		wanted = "UsbCd"
	}
	chosen := s.importedBoot
	s.importedBoot = false
	for _, owner := range []Resource{system, s.tree.get(at[string](system, settings, "SettingsObject", "@odata.id"))} {
		boot := at[Resource](owner, "Boot")
		chosen = chosen || boot[bootTarget] == wanted && boot[bootEnabled] != "Disabled" && !s.quirks[BootsByImport]
		if boot[bootEnabled] == "Once" {
			boot[bootTarget], boot[bootEnabled] = "None", "Disabled"
		}
	}
	if s.onBoot != nil {
		s.onBoot(chosen && s.medium.Load() != nil && !s.quirks[NeverFetches])
	}
}
