package lease

import (
	"cmp"
	"encoding/json"
	"fmt"
	"time"
)

// version goes up only when an older reader would misread a record. New
// fields do not raise it: readers skip what they do not know.
const version = 1

const (
	maxReportBytes = 64 << 10
	maxRecordBytes = 3 << 19 // etcd's default request size
)

type record interface{ validate() error }

type envelope struct {
	Version int             `json:"version"`
	Record  json.RawMessage `json:"record"`
}

func sizeLimit(s slot) int {
	if s == orderSlot {
		return maxRecordBytes
	}
	return maxReportBytes
}

// checkTime refuses what Go reads as RFC 3339, but neither it nor Kubernetes can write.
func checkTime(t time.Time) error {
	_, asGiven := t.MarshalText()
	_, inUTC := t.UTC().MarshalText()
	return cmp.Or(asGiven, inUTC)
}

// encode cuts a record that only describes something until it fits, so that no
// text can keep an agent from being heard.
func encode(s slot, r record) (body string, err error) {
	if exact(s) {
		return encodeExactly(s, r)
	}
	for _, b := range boundsToTry {
		r = within(r, b)
		if body, err = encodeExactly(s, r); err == nil {
			break
		}
	}
	return body, err
}

func encodeExactly(s slot, r record) (string, error) {
	if err := r.validate(); err != nil {
		return "", fmt.Errorf("cannot write %s: %w", s, err)
	}
	body, err := json.Marshal(r)
	if err == nil {
		body, err = json.Marshal(envelope{Version: version, Record: body})
	}
	if err != nil {
		return "", fmt.Errorf("cannot write %s: %w", s, err)
	}
	if len(body) > sizeLimit(s) {
		return "", fmt.Errorf("cannot write %s: %d bytes, and the limit is %d", s, len(body), sizeLimit(s))
	}
	return string(body), nil
}

func decode[R record](s slot, data []byte) (*R, error) {
	// The cause is cut: it may quote a whole value, and has to fit into a report.
	malformed := func(err error) error {
		return fmt.Errorf("record %s in etcd is malformed: %.200w; check what else writes under %s", s, err, rootPrefix)
	}
	if len(data) > sizeLimit(s) {
		return nil, malformed(fmt.Errorf("it has %d bytes, and the limit is %d", len(data), sizeLimit(s)))
	}
	var e envelope
	if err := json.Unmarshal(data, &e); err != nil {
		return nil, malformed(err)
	}
	if e.Version > version {
		return nil, fmt.Errorf("record %s in etcd has version %d, newer than this program's %d; run the same release of agent and coordinator", s, e.Version, version)
	}
	if e.Version < 1 {
		return nil, malformed(fmt.Errorf("it has version %d", e.Version))
	}
	var r R
	if err := json.Unmarshal(e.Record, &r); err != nil {
		return nil, malformed(err)
	}
	if err := r.validate(); err != nil {
		return nil, malformed(err)
	}
	if !exact(s) {
		r = within(r, boundsToTry[0]) // whoever has root on a host can write its records
	}
	return &r, nil
}
