package redfish

import (
	"net/http"
	"slices"
	"strings"
)

// endStates are where each reset type leaves a system.
var endStates = map[string]string{
	"On": "On", "ForceOn": "On", "ForceOff": "Off", "GracefulShutdown": "Off", "ForceRestart": "On", "PowerCycle": "On",
}

func (s *Server) reset(target string, header http.Header, kind string) answer {
	systems := s.tree.systems()
	i := slices.IndexFunc(systems, func(system Resource) bool {
		return strings.HasSuffix(at[string](system, "Actions", resetAction, "target"), target)
	})
	if i < 0 {
		return refuse(http.StatusNotFound, "Base.1.0.ResourceMissingAtURI")
	}
	system, end := systems[i], endStates[kind]
	restarts, changedBefore := kind == "ForceRestart" || kind == "PowerCycle", len(s.counts.Resets) > 0
	switch {
	case s.quirks[NoIfMatchOnReset] && header.Get("If-Match") != "":
		return refuse(http.StatusPreconditionFailed, "Base.1.0.PreconditionFailed")
	case end == "" || !slices.Contains(s.tree.resetTypesOf(system), any(kind)):
		return refuse(http.StatusBadRequest, "Base.1.0.ActionParameterValueNotInList")
	case s.quirks[AlreadyThere400]:
		system["PowerState"] = end
		return refuse(http.StatusBadRequest, "Base.1.0.NoOperation")
	case s.quirks[AlreadyThere409], !restarts && system["PowerState"] == end:
		system["PowerState"] = end
		return refuse(http.StatusConflict, "Base.1.0.NoOperation")
	case changedBefore && kind == "On" && s.strikes(ConflictAfterOff):
		return refuse(http.StatusConflict, "Base.1.18.ActionParameterValueConflict")
	case changedBefore && s.strikes(BusyAfterChange):
		return refuse(http.StatusBadRequest, "iLO.2.14.InvalidOperationForSystemState")
	}
	s.counts.Resets = append(s.counts.Resets, kind)
	if s.onPower != nil && !s.quirks[IgnoresPower] {
		s.onPower(end == "On")
	}
	if end == "On" && !s.quirks[IgnoresPower] {
		s.applyBIOS(system)
	}
	switch {
	case s.quirks[IgnoresPower]:
	case s.quirks[SlowPower]:
		system["PowerState"], s.struck[SlowPower] = "Powering"+end, 0
	default:
		system["PowerState"] = end
	}
	if s.quirks[ResetsThen503] {
		return refuse(http.StatusServiceUnavailable, "Base.1.0.ServiceTemporarilyUnavailable")
	}
	return answer{status: http.StatusNoContent}
}

// settle ends a slow change once it has been read a few times.
func (s *Server) settle(system Resource) {
	end, underWay := strings.CutPrefix(at[string](system, "PowerState"), "Powering")
	if underWay && s.quirks[SlowPower] && !s.strikes(SlowPower) {
		system["PowerState"] = end
	}
}
