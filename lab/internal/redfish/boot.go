package redfish

import (
	"fmt"
	"hash/crc32"
	"maps"
	"net/http"
	"slices"
)

// Boot returns the override at path, such as "Pxe Once".
func (s *Server) Boot(path string) string {
	return s.Text(path, "Boot", bootTarget) + " " + s.Text(path, "Boot", bootEnabled)
}

// etags returns the ETag that a GET gives, and the one that a PATCH must match.
func (s *Server) etags(path string) (given, taken string) {
	sum := crc32.ChecksumIEEE(fmt.Append(nil, s.tree[path]))
	taken = fmt.Sprintf(`"%08x"`, sum)
	switch {
	case s.quirks[WeakETag]:
		return "W/" + taken, taken
	case s.quirks[GzipETag]:
		return fmt.Sprintf(`"%08x-gzip"`, sum), taken
	case s.quirks[EmptyETag]:
		return `""`, ""
	}
	return taken, taken
}

func (s *Server) patch(path string, header http.Header, sent Resource) answer {
	boot, match := at[Resource](s.tree[path], "Boot"), header.Get("If-Match")
	_, taken := s.etags(path)
	switch {
	case match == "" && s.quirks[NeedsIfMatch]:
		return refuse(http.StatusPreconditionRequired, "Base.1.0.PreconditionRequired")
	case match != "" && match != taken:
		return refuse(http.StatusPreconditionFailed, "Base.1.0.PreconditionFailed")
	case s.strikes(InPOST):
		return refuse(http.StatusBadRequest, "iLO.2.14.UnableToModifyDuringSystemPOST")
	case s.quirks[BootInSettings] && s.tree[path][settings] != nil:
		return refuse(http.StatusBadRequest, "Base.1.0.PropertyNotWritable")
	case len(sent) == 0, s.quirks[NeedsWholeBoot] && (sent[bootTarget] == nil || sent[bootEnabled] == nil || sent[bootMode] == nil):
		return refuse(http.StatusBadRequest, "Base.1.0.PropertyMissing")
	case s.quirks[RefusesUnchanged] && at[string](sent, bootEnabled) == boot[bootEnabled]:
		return refuse(http.StatusBadRequest, "Base.1.0.PropertyValueConflict")
	}
	for key := range sent {
		if _, known := boot[key]; !known {
			return refuse(http.StatusBadRequest, "Base.1.0.PropertyUnknown")
		}
		if offered := at[[]any](boot, key+allowable); offered != nil && !slices.Contains(offered, any(at[string](sent, key))) {
			return refuse(http.StatusBadRequest, "Base.1.0.PropertyValueNotInList")
		}
	}
	if !s.quirks[IgnoresBoot] {
		maps.Copy(boot, sent)
	}
	return answer{status: http.StatusNoContent}
}
