package userdata

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"mime/quotedprintable"
	"net/mail"
	"net/textproto"
	"regexp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// untyped are the types that say nothing of what a part is.
var untyped = []string{
	"", "text/plain", "text/x-not-multipart", "application/octet-stream",
	"application/gzip", "application/gzip-compressed", "application/gzipped", "application/x-compress", "application/x-compressed",
	"application/x-gunzip", "application/x-gzip", "application/x-gzip-compressed",
}

var (
	// notInName is what cloud-init drops from a filename.
	notInName = regexp.MustCompile(`[^\w.()-]`)
	mailbox   = regexp.MustCompile(`\AFrom .*\n`)
	mergeType = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\A[\w ,()+-]{0,200}\z`) })
)

// The library's words may quote the data.
var errHeaders = errors.New("the MIME headers cannot be read; write each as 'Name: value' with an empty line after the last, and the type as 'multipart/mixed; boundary=\"WORD\"'")

func (r *reader) readMessage(ctx context.Context, data []byte, depth int) error {
	if utf8.Valid(data) { // the library takes only one kind of line end in a message
		data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	}
	message, err := mail.ReadMessage(bytes.NewReader(mailbox.ReplaceAll(data, nil)))
	if err != nil {
		return errHeaders
	}
	return r.readEntity(ctx, textproto.MIMEHeader(message.Header), message.Body, depth)
}

func (r *reader) readEntity(ctx context.Context, header textproto.MIMEHeader, body io.Reader, depth int) error {
	if r.entities++; r.entities > maxParts+1 || depth > maxDepth {
		return errTooLarge
	}
	kind, parameters, err := mime.ParseMediaType(cmp.Or(header.Get("Content-Type"), "text/plain"))
	if strings.HasPrefix(kind, "multipart/") && err == nil && parameters["boundary"] != "" {
		return r.readParts(ctx, multipart.NewReader(body, parameters["boundary"]), depth+1)
	}
	p := Part{Name: nameOf(header), MergeType: cmp.Or(header.Get("Merge-Type"), header.Get("X-Merge-Type"))}
	if kind == "" || strings.HasPrefix(kind, "multipart/") || !mergeType().MatchString(p.MergeType) {
		return errHeaders
	}
	if !slices.Contains(untyped, kind) {
		p.Kind = Kind(kind)
	}
	if p.Data, err = io.ReadAll(body); err != nil {
		return fmt.Errorf("MIME part %d is cut short; end the data with a line of the boundary between '--' and '--'", r.count+1)
	}
	switch strings.ToLower(header.Get("Content-Transfer-Encoding")) {
	case "base64":
		p.Data, err = base64.StdEncoding.AppendDecode(nil, bytes.Join(bytes.Fields(p.Data), nil))
	case "quoted-printable":
		p.Data, err = io.ReadAll(quotedprintable.NewReader(bytes.NewReader(p.Data)))
	}
	if err != nil {
		return fmt.Errorf("MIME part %d is not in its Content-Transfer-Encoding; encode it again, or remove that header", r.count+1)
	}
	return r.read(ctx, p, depth)
}

func (r *reader) readParts(ctx context.Context, parts *multipart.Reader, depth int) error {
	for {
		part, err := parts.NextRawPart()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return errHeaders
		}
		if err := r.readEntity(ctx, part.Header, part, depth); err != nil {
			return err
		}
	}
}

func nameOf(header textproto.MIMEHeader) string {
	_, parameters, _ := mime.ParseMediaType(header.Get("Content-Disposition")) // a part needs no name
	name := notInName.ReplaceAllString(strings.ReplaceAll(parameters["filename"], "/", "_"), "")
	if strings.Trim(name, ".") == "" {
		return ""
	}
	return name[:min(len(name), 40)]
}

// Boundary starts the line before each part of [Multipart].
const Boundary = "--hostlease-part"

// Multipart encodes each part, so no byte of one can end it or be changed.
func Multipart(parts ...Part) []byte {
	message := []byte("MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=" + Boundary[2:] + "\n\n")
	for _, p := range parts {
		message = fmt.Appendf(message, Boundary+"\nContent-Type: %s\nContent-Transfer-Encoding: base64\n", p.Kind)
		if p.MergeType != "" {
			message = fmt.Appendf(message, "Merge-Type: %s\n", p.MergeType)
		}
		message = fmt.Appendf(message, "Content-Disposition: attachment; filename=%q\n\n", p.Name)
		for line := range slices.Chunk(p.Data, 57) {
			message = append(base64.StdEncoding.AppendEncode(message, line), '\n')
		}
	}
	return append(message, Boundary+"--\n"...)
}
