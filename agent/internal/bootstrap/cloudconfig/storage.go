package cloudconfig

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Storage is what disk_setup, fs_setup and mounts ask for. Key names an entry in errors.
type Storage struct {
	Tables      []Table
	Filesystems []Filesystem
	Mounts      []Mount
}

// Table is a disk's partition table.
type Table struct {
	Key, Device    string
	GPT, Overwrite bool
	// Partitions is empty if the table is to be removed.
	Partitions []Partition
}

// Partition has its share of the disk, and a type as fdisk or gdisk writes it.
type Partition struct {
	Percent int
	Type    string
}

// Choice says which part of a disk gets a file system.
type Choice string

// The choices, besides a partition's number.
const (
	// AsNamed takes the device itself.
	AsNamed Choice = ""
	// Auto takes one of the same type and label, or else the first that is unused. Any takes one of any label.
	Auto Choice = "auto"
	Any  Choice = "any"
)

// Filesystem is an entry of fs_setup.
type Filesystem struct {
	Key, Device, Type, Label string
	Partition                Choice
	Overwrite                bool
	// Replace is a type that counts as unused.
	Replace string
	Options []string
}

// Mount has the fields of a line of fstab.
type Mount struct{ Key, Source, Point, Type, Options, Dump, Pass string }

const maxPartitions = 128

var (
	devicePattern  = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w/][\w/.:#+=@-]{0,254}$`) })
	typePattern    = regexp.MustCompile(`^(?i:[0-9a-f]{1,2}|[0-9a-f]{4}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$`)
	fsPattern      = regexp.MustCompile(`^[a-z][a-z0-9_.,-]{0,30}$`)
	choicePattern  = regexp.MustCompile(`^(?i:auto|any|none|false|[1-9]\d{0,2}|)$`)
	labelPattern   = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^(\w[\w .-]{0,254})?$`) })
	wordPattern    = regexp.MustCompile(`^[^\s#-]\S*$`)
	passwordOption = regexp.MustCompile(`(^|,)(pass|password2?|secret)=`)
	numberPattern  = regexp.MustCompile(`^\d$`)
)

// deviceAliases has the devices by the names that the data gives them.
type deviceAliases map[string]string

func (s *Storage) fields(aliases deviceAliases) fields {
	return fields{
		"device_aliases": func(v value) {
			for key, v := range v.pairs() {
				aliases[key.node.Value] = v.device()
			}
		},
		"disk_setup": func(v value) {
			for key, v := range v.pairs() {
				if t, wanted := readTable(key.device(), v); wanted {
					s.Tables = append(s.Tables, t)
				}
			}
		},
		"fs_setup":             func(v value) { s.Filesystems = each(v, readFilesystem) },
		"mounts":               func(v value) { s.Mounts = slices.Concat(each(v, readMount)...) },
		"mount_default_fields": unless("write each entry of mounts in full"),
	}
}

// resolve spells out aliases, and short names such as sdb. A partition's number after a dot stays.
func (s *Storage) resolve(aliases deviceAliases) {
	full := func(device *string) {
		name, number, dotted := strings.Cut(*device, ".")
		if to := aliases[name]; to != "" && dotted {
			*device = to + "." + number
		} else if to != "" {
			*device = to
		}
		if !strings.ContainsAny(*device, "/=:") {
			*device = "/dev/" + *device
		}
	}
	for i := range s.Tables {
		full(&s.Tables[i].Device)
	}
	for i := range s.Filesystems {
		full(&s.Filesystems[i].Device)
	}
	for i, m := range s.Mounts {
		if slices.Contains([]string{"auto", "ext2", "ext3", "ext4", "xfs", "btrfs", "vfat"}, m.Type) {
			full(&s.Mounts[i].Source)
		}
	}
}

func (v value) device() string {
	return v.matching(devicePattern(), "a device, such as /dev/disk/by-id/NAME")
}

func readTable(device string, v value) (t Table, wanted bool) {
	t.Key, t.Device = "disk_setup", device
	v.fields(fields{
		"overwrite": func(v value) { t.Overwrite = v.flag() },
		"table_type": func(v value) {
			kind := strings.ToLower(v.line())
			if t.GPT = kind == "gpt"; !t.GPT && kind != "mbr" && kind != "" {
				v.fail("must be gpt or mbr")
			}
		},
		"layout": func(v value) {
			switch {
			case v.isList():
				t.Partitions = each(v, readPartition)
				wanted = len(t.Partitions) > 0
			case v.node.Value == "remove":
				wanted = true
			case v.flag():
				t.Partitions, wanted = []Partition{{Percent: 100}}, true
			}
		},
	})
	total := 0
	for _, p := range t.Partitions {
		total += p.Percent
	}
	if total > 100 || len(t.Partitions) > maxPartitions || !t.GPT && len(t.Partitions) > 4 {
		v.fail("has a layout of over 100 percent, or of more partitions than its table holds; shrink it, or use table_type gpt")
	}
	return t, wanted
}

func readPartition(v value) (p Partition) {
	words := oneOrEach(v, value.line)
	if len(words) == 1 || len(words) == 2 {
		p.Percent, _ = strconv.Atoi(words[0]) // it stays 0
		p.Type = strings.ToLower(strings.Join(words[1:], ""))
	}
	if p.Percent < 1 || p.Percent > 100 || p.Type != "" && !typePattern.MatchString(p.Type) {
		v.fail("must be PERCENT or [PERCENT, TYPE], such as [50, 83]")
	}
	return p
}

func readFilesystem(v value) Filesystem {
	f, problems := Filesystem{Key: v.key, Partition: Any}, len(v.reader.problems)
	v.fields(fields{
		"device":     func(v value) { f.Device = v.device() },
		"filesystem": func(v value) { f.Type = v.fsType() },
		"label":      func(v value) { f.Label = v.matching(labelPattern(), "letters, digits, spaces and _.-") },
		"overwrite":  func(v value) { f.Overwrite = v.flag() },
		"replace_fs": func(v value) { f.Replace = strings.ToLower(v.line()) },
		"partition": func(v value) {
			if f.Partition = Choice(strings.ToLower(v.matching(choicePattern, "auto, any, none or a number"))); f.Partition == "none" || f.Partition == "false" {
				f.Partition = AsNamed
			}
		},
		"extra_opts": func(v value) {
			if f.Options = v.lines(); slices.ContainsFunc(f.Options, func(word string) bool { return strings.Contains(word, "/dev/") }) {
				v.fail("names a device, which could be one that clean.wipeDisks does not list; run mkfs in runcmd")
			}
		},
		"cmd": unless("use filesystem and extra_opts, or run the command in runcmd"),
	})
	if (f.Device == "" || f.Type == "") && len(v.reader.problems) == problems {
		v.fail("needs a device and a filesystem; add them")
	}
	return f
}

func (v value) fsType() string {
	kind := strings.ToLower(v.line())
	if kind == "swap" {
		v.fail("is not supported; %s", remedies["swap"])
	} else if !fsPattern.MatchString(kind) {
		v.fail("must be a type of file system, such as ext4")
	}
	return kind
}

// readMount gives none for an entry with no mount point, which turns off a default of cloud-init's.
func readMount(v value) []Mount {
	entry := slices.Collect(v.items())
	if len(entry) < 2 || entry[1].null() {
		return nil
	}
	if len(entry) > 6 {
		v.fail("must have at most the six fields of fstab")
	}
	field := func(i int, fallback string, read func(value) string) string {
		if i >= len(entry) || entry[i].null() {
			return fallback
		}
		return cmp.Or(read(entry[i]), fallback)
	}
	word := func(v value) string { return v.matching(wordPattern, "one word; write a space as \\040") }
	digit := func(v value) string {
		return v.matching(numberPattern, "a digit; put options that have a comma in quotes")
	}
	m := Mount{
		Key: v.key, Source: word(entry[0]), Type: field(2, "auto", value.fsType),
		Options: field(3, "defaults,nofail", word), Dump: field(4, "0", digit), Pass: field(5, "2", digit),
	}
	if passwordOption.MatchString(m.Options) {
		v.fail("has a password, which every user of the host could read; put it in a file with write_files, and name that in credentials=")
	}
	if m.Type != "swap" {
		if m.Point = entry[1].path(); m.Point == "" || strings.ContainsAny(m.Point, " \t\\") {
			entry[1].fail("must be a full path with no space in it")
		}
	}
	return []Mount{m}
}
