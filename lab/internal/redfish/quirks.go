package redfish

// Quirk is one way in which real BMCs depart from the plain case. The numbers
// are those of the table in lab/internals.md.
type Quirk string

// Quirks of power.
const (
	TypesInActionInfo Quirk = "1: reset types only in the ActionInfo"
	TypesNowhere      Quirk = "1: reset types nowhere"
	AlreadyThere409   Quirk = "2: another was quicker, and it answers 409"
	AlreadyThere400   Quirk = "2: another was quicker, and it answers 400"
	ConflictAfterOff  Quirk = "3: 409 for On just after off"
	BusyAfterChange   Quirk = "4: 400 just after a change"
	SlowPower         Quirk = "5: PoweringOn and PoweringOff"
	NoPowerState      Quirk = "5: no PowerState"
	IgnoresPower      Quirk = "6: accepts a reset and does nothing"
	NoPowerCycle      Quirk = "7: no PowerCycle"
	NoForceRestart    Quirk = "7: no ForceRestart"
	NoIfMatchOnReset  Quirk = "9: 412 for If-Match on a reset"
	ResetsThen503     Quirk = "22: resets, and answers 503"
)

// Quirks of the boot override.
const (
	NeedsIfMatch     Quirk = "10: 428 for a PATCH without If-Match"
	ETagOnlyInBody   Quirk = "10: no ETag header"
	WeakETag         Quirk = "11: gives a weak ETag, and takes the strong one"
	GzipETag         Quirk = "11: ends its ETag with -gzip, and takes it without"
	EmptyETag        Quirk = "11: gives an empty ETag, and takes none"
	BootInSettings   Quirk = "12: Boot is read-only on the system"
	BareSettings     Quirk = "13: the Settings object lacks the override"
	NoContinuous     Quirk = "14: no Continuous"
	NeedsWholeBoot   Quirk = "15: needs target, Enabled and Mode"
	RefusesUnchanged Quirk = "15: refuses an unchanged Enabled"
	InPOST           Quirk = "16: 400 during the power-on self-test"
	IgnoresBoot      Quirk = "accepts an override and drops it"
)

// Quirks of virtual media.
const (
	NoMedia          Quirk = "no virtual media"
	NoLicence        Quirk = "virtual media needs a licence"
	MediaOnManager   Quirk = "the slots are the manager's"
	OnlyDVD          Quirk = "a DVD slot, and none for a CD"
	MediaByPatch     Quirk = "no actions, and only EXT slots take a PATCH"
	NoEjectAction    Quirk = "lists no eject action"
	IsoConfig        Quirk = "mounts through CfgCD"
	FirstSlotRefuses Quirk = "405 from the first CD slot"
	ImageAlone       Quirk = "refuses Inserted and WriteProtected"
	NeedsProtocol    Quirk = "needs TransferProtocolType"
	NeedsStream      Quirk = "needs TransferMethod"
	NeedsUser        Quirk = "needs UserName and Password"
	NeedsPlainURL    Quirk = "needs a URL that ends in .iso, with no query"
	OnlyHTTPS        Quirk = "takes no HTTP"
	HidesURL         Quirk = "shows only the image's name"
	InsertTooSoon    Quirk = "500 for the first inserts"
	HidesImage       Quirk = "shows neither the image's URL nor its name"
	ShowsOldImage    Quirk = "shows the image after an eject"
	EjectsThen500    Quirk = "ejects, and answers 500"
	IgnoresEject     Quirk = "accepts an eject and does nothing"
	ImageUnreachable Quirk = "cannot reach the image, and says so"
	NeverFetches     Quirk = "cannot reach the image, and inserts it"
	BootsUsbCd       Quirk = "lists Cd, and boots the medium as UsbCd"
	ListsUsbCdInVain Quirk = "lists UsbCd, and boots the medium as Cd"
	BootsByImport    Quirk = "boots the medium only by ImportSystemConfiguration"
	JobInTheWay      Quirk = "another job blocks the first imports"
	ImportFails      Quirk = "the import's task fails"
)

// Quirks of the service.
const (
	OneSession   Quirk = "20: 503 while a session is open"
	NoSessions   Quirk = "21: no session service"
	NoToken      Quirk = "21: a login gives no token"
	Starting     Quirk = "22: 503 with Retry-After"
	SecondSystem Quirk = "23: two systems"
	Hangs        Quirk = "answers nothing"
)

// passingRefusals is how often a passing quirk strikes before it lets a call through.
const passingRefusals = 2

// Set switches quirks on.
func (s *Server) Set(quirks ...Quirk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, q := range quirks {
		s.quirks[q] = true
	}
}

// Clear switches a quirk off.
func (s *Server) Clear(q Quirk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.quirks, q)
}

// strikes is true for a passing quirk's first few calls.
func (s *Server) strikes(q Quirk) bool {
	if !s.quirks[q] {
		return false
	}
	s.struck[q]++
	return s.struck[q] <= passingRefusals
}
