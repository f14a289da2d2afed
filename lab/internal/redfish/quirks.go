package redfish

// Quirk is one way in which real BMCs depart from the plain case. The numbers
// are those of the table in docs/bmc.md.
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
