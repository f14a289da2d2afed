package lease

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"time"
)

const (
	// StepLogBytes is how much of the end of each step's output a Log keeps.
	StepLogBytes = 256 << 10
	// KeptLogs is how many Logs a host has: the latest, and the one before it.
	KeptLogs = 2

	// maxLogBytes has room for both hooks and the bootstrap, and fits into a Secret.
	maxLogBytes = 3*StepLogBytes + 64<<10
	maxLogSteps = 16
	maxStepID   = 128
	// maxUnpackedBytes bounds what a host, or whoever writes a Secret, can make a reader hold.
	maxUnpackedBytes = 4 << 20
)

// Log is what a host did for one binding. Its text is not masked, and not safe for a terminal.
type Log struct {
	// Binding is empty for the cleaning of a free host.
	Binding BindingID `json:"binding,omitempty"`
	Machine string    `json:"machine,omitempty"`
	Tenant  Tenant    `json:"tenant,omitzero"`
	Steps   []LogStep `json:"steps,omitempty"`
	// Running is the step that is under way, if any.
	Running StepID `json:"running,omitempty"`
	// Incomplete says that the host has further output.
	Incomplete bool `json:"incomplete,omitempty"`
}

// StepID names one try at a step.
type StepID string

// LogStep is one try at a step.
type LogStep struct {
	ID   StepID `json:"id"`
	Name string `json:"name"`
	// Started is when its program did, if it has one. A hook that a reboot cut short starts anew.
	Started time.Time `json:"started,omitzero"`
	Failure string    `json:"failure,omitempty"`
	// Offset is how many bytes were printed before Output.
	Offset int64  `json:"offset,omitempty"`
	Output []byte `json:"output,omitempty"`
}

// LogPositions say how much of each step a reader has.
type LogPositions map[StepID]LogPosition

// LogPosition is the end of what a reader has of a step.
type LogPosition struct {
	Started time.Time `json:"started,omitzero"`
	End     int64     `json:"end"`
}

// End is the offset after Output.
func (s LogStep) End() int64 { return s.Offset + int64(len(s.Output)) }

// from drops the output before an offset.
func (s LogStep) from(offset int64) LogStep {
	skipped := min(max(offset-s.Offset, 0), int64(len(s.Output)))
	s.Offset, s.Output = s.Offset+skipped, s.Output[skipped:]
	return s
}

// Note records that the reader has all of l.
func (p LogPositions) Note(l Log) {
	for _, s := range l.Steps {
		p[s.ID] = LogPosition{s.Started, s.End()}
	}
}

// Since returns l without the output that a reader has.
func (l Log) Since(have LogPositions) Log {
	l.Steps = slices.Clone(l.Steps)
	for i, s := range l.Steps {
		if p := have[s.ID]; p.Started.Equal(s.Started) {
			l.Steps[i] = s.from(p.End)
		}
	}
	return l
}

// page returns logs with at most room bytes of output. The latest steps come first, so that no earlier one's daemon crowds them out.
func page(logs []Log, room int) []Log {
	logs = slices.Clone(logs)
	for i := range slices.Backward(logs) {
		l := &logs[i]
		l.Steps = slices.Clone(l.Steps)
		for j, s := range slices.Backward(l.Steps) {
			taken := min(room, len(s.Output))
			l.Steps[j].Output, room = s.Output[:taken], room-taken
			l.Incomplete = l.Incomplete || taken < len(s.Output)
		}
	}
	return logs
}

// Merge returns l with the news, within a Log's bounds. Steps and output that the host has since forgotten stay.
func (l Log) Merge(news Log) Log {
	steps := slices.Clone(l.Steps)
	for _, s := range news.Steps {
		if i := slices.IndexFunc(steps, func(old LogStep) bool { return old.ID == s.ID }); i >= 0 {
			steps[i] = steps[i].merge(s)
		} else {
			steps = append(steps, s)
		}
	}
	news.Steps = trimSteps(steps)
	return news
}

func (s LogStep) merge(news LogStep) LogStep {
	if news.Failure != "" {
		s.Failure = news.Failure
	}
	switch continues := news.Started.Equal(s.Started) && news.Offset <= s.End(); {
	case len(news.Output) == 0:
	case continues:
		s.Output = slices.Concat(s.Output, news.from(s.End()).Output)
	default:
		s.Started, s.Offset, s.Output = news.Started, news.Offset, news.Output
	}
	return s
}

// trimSteps makes room at the cost of the oldest tries that were repeated.
func trimSteps(steps []LogStep) (kept []LogStep) {
	size := 0
	for i, s := range steps {
		steps[i] = s.from(s.End() - StepLogBytes)
		size += len(steps[i].Output)
	}
	for i, s := range steps {
		repeated := slices.ContainsFunc(steps[i+1:], func(later LogStep) bool { return later.Name == s.Name })
		if repeated && len(kept)+len(steps)-i > maxLogSteps {
			size -= len(s.Output)
			continue
		}
		if repeated && size > maxLogBytes {
			size, s = size-len(s.Output), s.from(s.End())
		}
		kept = append(kept, s)
	}
	return kept[max(0, len(kept)-maxLogSteps):]
}

func (l Log) validate() error {
	if len(l.Steps) > maxLogSteps {
		return fmt.Errorf("it has over %d steps", maxLogSteps)
	}
	for _, s := range l.Steps {
		if len(s.ID) > maxStepID || s.Offset < 0 || s.End() < 0 || checkTime(s.Started) != nil {
			return fmt.Errorf("step %.40q has a bad ID, offset or time", s.ID)
		}
	}
	return nil
}

// Pack returns the Log as it is stored: versioned JSON, compressed with gzip.
func (l Log) Pack() ([]byte, error) { return pack(l) }

// UnpackLog undoes Pack.
func UnpackLog(data []byte) (Log, error) { return unpack[Log](data) }

func pack(r record) ([]byte, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	zipper := gzip.NewWriter(&out)
	if err := json.NewEncoder(zipper).Encode(envelope{Version: version, Record: body}); err != nil {
		return nil, err
	}
	err = zipper.Close()
	return out.Bytes(), err
}

func unpack[R record](data []byte) (r R, _ error) {
	var e envelope
	unzipped, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		err = json.NewDecoder(io.LimitReader(unzipped, maxUnpackedBytes)).Decode(&e)
	}
	if err == nil && e.Version != version {
		return r, fmt.Errorf("the log has version %d, and this program reads %d; upgrade it", e.Version, version)
	}
	if err == nil {
		err = json.Unmarshal(e.Record, &r)
	}
	if err == nil {
		err = r.validate()
	}
	if err != nil {
		return r, fmt.Errorf("the log is malformed: %.200w", err)
	}
	return r, nil
}
