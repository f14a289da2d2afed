package efi

import (
	"encoding/hex"
	"slices"
	"strings"
	"testing"

	"github.com/google/uuid"
)

func TestOnlyOurOwnEntriesChange(t *testing.T) {
	v := Variables(t.TempDir())
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	wantOrder := func(want ...Number) {
		t.Helper()
		if got, _ := v.order(); !slices.Equal(got, want) {
			t.Fatalf("the boot order is %v, want %v", got, want)
		}
	}
	must(v.write(Number(0).variable(), []byte("the vendor's")))
	must(v.write("BootOrder"+global, []byte{1, 0, 0, 0})) // entry 1 is the firmware's to make again

	entry := Entry{Partition: 2, StartSector: 0x800, Sectors: 0x32000, PartitionID: uuid.MustParse("00112233-4455-6677-8899-aabbccddeeff"), Loader: "A/b"}
	first, err := v.Add(entry)
	must(err)
	wantOrder(1, 0)
	option, _ := v.read(first.variable())
	want := "01000000 3c00 48006f00730074006c0065006100730065000000" +
		"04012a00 02000000 0008000000000000 0020030000000000 33221100554477668899aabbccddeeff 0202" +
		"04040e00 5c0041005c0062000000 7fff0400"
	if got := hex.EncodeToString(option); first != 2 || got != strings.ReplaceAll(want, " ", "") {
		t.Errorf("entry %d is\n%s, want 2 to be\n%s", first, got, want)
	}
	must(v.Prefer(first))
	if again, _ := v.Add(entry); again != first {
		t.Errorf("a second try made entry %d", again)
	}

	entry.Partition++
	second, err := v.Add(entry)
	must(err)
	wantOrder(first, 1, 0) // a write that fails now leaves the running system its entry
	must(v.Prefer(second))
	wantOrder(second, 1, 0)
	if left, _ := v.read(first.variable()); len(left) > 0 {
		t.Error("our earlier entry is still there")
	}
}

func TestAnEntryForAnMBR(t *testing.T) {
	option := Entry{Partition: 1, StartSector: 0x800, Sectors: 0x32000, MBRSignature: new(uint32(0x11223344)), Loader: "A/b"}.loadOption()
	want := "04012a00 01000000 0008000000000000 0020030000000000 44332211000000000000000000000000 0101"
	if got := hex.EncodeToString(option); !strings.Contains(got, strings.ReplaceAll(want, " ", "")) {
		t.Errorf("got %s, want %s in it", got, want)
	}
}

func TestANoteIsReadOnce(t *testing.T) {
	v := Variables(t.TempDir())
	if err := v.LeaveNote("busy"); err != nil {
		t.Fatal(err)
	}
	if first, second := v.TakeNote(), v.TakeNote(); first != "busy" || second != "" {
		t.Errorf("got %q and then %q", first, second)
	}
}
