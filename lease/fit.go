package lease

import "reflect"

// bounds limit the parts of a record that only describes something.
type bounds struct {
	// message is for fields with the tag `lease:"message"`, and name for all other strings.
	message, name int
	// lines is for lists with the tag `lease:"lines"`, and list for all others.
	lines, list int
}

// boundsToTry is tried in order until a record fits. Messages give way first,
// since nothing is decided by them. The last fits whatever the record holds.
var boundsToTry = []bounds{
	{MaxMessageBytes, 1024, MaxLines, maxListed},
	{1024, 512, 8, maxListed},
	{256, 512, 1, maxListed},
	{64, 512, 1, MaxTargets},
	{256, 256, 1, 8},
	{128, 128, 1, 1},
}

// maxCertificateBytes is several times the size of any that the CA issues.
const maxCertificateBytes = 8 << 10

// exact reports whether a record is refused, not cut, if it is too large.
func exact(s slot) bool {
	return s == orderSlot || s == fenceSlot || s == certificateSlot || s == gatesSlot || s == entriesSlot || s == logSlot || s == logRequestSlot
}

// within returns a copy of r that is printable and keeps to b.
func within[R record](r R, b bounds) R {
	b.apply(reflect.ValueOf(&r).Elem())
	return r
}

// apply walks every field, so that one that is added later is bounded too.
// It copies whatever v points to before it changes it.
func (b bounds) apply(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(shorten(Printable(v.String()), b.name))
	case reflect.Pointer, reflect.Interface:
		if v.IsNil() {
			return
		}
		copied := reflect.New(v.Elem().Type())
		copied.Elem().Set(v.Elem())
		if b.apply(copied.Elem()); v.Kind() == reflect.Interface {
			copied = copied.Elem()
		}
		v.Set(copied)
	case reflect.Slice:
		b.applyToList(v)
	case reflect.Struct:
		for field, value := range v.Fields() {
			switch tag := field.Tag.Get("lease"); {
			case tag == "message":
				value.SetString(Message(value.String(), b.message))
			case tag == "lines":
				value.Set(reflect.ValueOf(Lines(value.Interface().([]string), b.lines)))
			case field.IsExported():
				b.apply(value)
			}
		}
	}
}

func (b bounds) applyToList(v reflect.Value) {
	switch v.Type() {
	case reflect.TypeFor[[]byte]():
		if v.Len() > maxCertificateBytes {
			v.SetZero() // a part of one is of no use
		}
		return
	case reflect.TypeFor[[]Target]():
		b.list = min(b.list, MaxTargets)
	case reflect.TypeFor[[]Verb]():
		b.list = max(b.list, len(kinds)) // or the agent would seem older than it is
	}
	v.Set(reflect.AppendSlice(reflect.Zero(v.Type()), v.Slice(0, min(v.Len(), b.list))))
	for i := range v.Len() {
		b.apply(v.Index(i))
	}
}
