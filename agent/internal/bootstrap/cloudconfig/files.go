package cloudconfig

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"io"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// File is an entry of write_files.
type File struct {
	// Key names the entry in errors.
	Key     string
	Path    string
	Content []byte
	// User and Group are names or numbers, and empty if not given.
	User, Group string
	// Mode is nil if not given.
	Mode          *fs.FileMode
	Append, Defer bool
}

// The lengths are the kernel's. The work for a path grows with the square of its parts.
const maxPathParts, maxPartLength, maxPathLength = 64, 255, 4095

type encoding struct{ base64, gzip bool }

var encodings = map[string]encoding{
	"": {}, "text/plain": {},
	"b64": {base64: true}, "base64": {base64: true},
	"gz": {gzip: true}, "gzip": {gzip: true},
	"gz+b64": {true, true}, "gz+base64": {true, true}, "gzip+b64": {true, true}, "gzip+base64": {true, true},
}

var ownerPattern = regexp.MustCompile(`^(\w[\w.@$-]*)?(:(\w[\w.@$-]*)?)?$`)

func readFile(v value) File {
	f := File{Key: v.key}
	var content *value
	var coding encoding
	problems := len(v.reader.problems)
	v.fields(fields{
		"path":        func(v value) { f.Path = v.path() },
		"content":     func(v value) { content = &v },
		"permissions": func(v value) { f.Mode = v.mode() },
		"append":      func(v value) { f.Append = v.flag() },
		"defer":       func(v value) { f.Defer = v.flag() },
		"source":      unless("download the file in runcmd, or give its content"),
		"owner": func(v value) {
			f.User, f.Group, _ = strings.Cut(v.matching(ownerPattern, "USER or USER:GROUP"), ":")
		},
		"encoding": func(v value) {
			var known bool
			if coding, known = encodings[strings.ToLower(v.line())]; !known {
				v.limit("must be base64, gzip, gzip+base64 or text/plain")
			}
		},
	})
	if f.Path == "" && len(v.reader.problems) == problems {
		v.fail("has no path; add one")
	}
	if content != nil {
		f.Content = content.decode(coding)
	}
	return f
}

func (v value) path() string {
	name := v.line()
	if name == "" {
		return ""
	}
	if !path.IsAbs(name) || slices.Contains(strings.Split(name, "/"), "..") {
		v.limit("must be a full path without '..'")
	}
	name = path.Clean(name)
	tooLong := func(part string) bool { return len(part) > maxPartLength }
	if len(name) > maxPathLength || strings.Count(name, "/") > maxPathParts || slices.ContainsFunc(strings.Split(name, "/"), tooLong) {
		v.limit("must have at most %d parts of %d bytes each, and %d bytes in all", maxPathParts, maxPartLength, maxPathLength)
	}
	return name
}

func (v value) mode() *fs.FileMode {
	digits := v.line()
	if digits == "" {
		return nil
	}
	bits, err := strconv.ParseUint(strings.TrimPrefix(digits, "0o"), 8, 12)
	// cloud-init reads a bare 644 as decimal, which its author hardly meant.
	if err != nil || v.node.ShortTag() == "!!int" && digits[0] != '0' {
		v.limit("must be octal and in quotes, such as '0644'")
	}
	mode := fs.FileMode(bits).Perm()
	for bit, flag := range map[uint64]fs.FileMode{0o4000: fs.ModeSetuid, 0o2000: fs.ModeSetgid, 0o1000: fs.ModeSticky} {
		if bits&bit != 0 {
			mode |= flag
		}
	}
	return &mode
}

func (v value) decode(coding encoding) []byte {
	problems := len(v.reader.problems)
	content := []byte(v.bytes())
	if coding.base64 {
		content = v.decodeBase64(content)
	}
	if !coding.gzip || len(v.reader.problems) > problems || v.reader.budget < 0 {
		return content
	}
	packed, err := gzip.NewReader(bytes.NewReader(content))
	if err == nil {
		content, err = io.ReadAll(io.LimitReader(packed, int64(v.reader.budget)+1))
	}
	if v.spend(len(content)) && err != nil {
		v.fail("is not valid gzip (%v); use 'gzip | base64' and the encoding gzip+base64", err)
	}
	return content
}

func (v value) decodeBase64(text []byte) []byte {
	content, err := base64.StdEncoding.AppendDecode(nil, bytes.Join(bytes.Fields(text), nil))
	if err != nil {
		v.fail("is not valid base64 (%v); encode it again", err)
	}
	return content
}
