package quota

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

const unlimited = math.MaxInt

// cgroup reads the CPU quotas of the process's control group and of its ancestors. It keeps their
// files open, so that reading them again allocates nothing.
type cgroup struct {
	root       fs.FS
	membership file   // /proc/self/cgroup
	member     string // what membership held when quotas were found
	quotas     []quotaFiles
	buffer     [8 << 10]byte
}

type file interface {
	io.ReaderAt
	io.Closer
}

// quotaFiles are the files of one group. Version 2 has both numbers in one, and leaves period nil.
type quotaFiles struct{ quota, period file }

// cpus returns the whole CPUs that the tightest quota pays for, but at least 1. A thread for the
// fraction left over would get the whole group throttled.
func (c *cgroup) cpus() int {
	if c.membership == nil {
		c.membership = c.open("proc/self/cgroup")
	}
	if member := c.read(c.membership); string(member) != c.member {
		c.member = string(member)
		c.findQuotas()
	}
	cpus := int64(unlimited)
	for _, files := range c.quotas {
		first, second, _ := bytes.Cut(c.read(files.quota), []byte(" "))
		quota, period := number(first), number(second)
		if files.period != nil {
			period = number(c.read(files.period))
		}
		if quota > 0 && period > 0 {
			cpus = min(cpus, max(quota/period, 1))
		}
	}
	return int(cpus)
}

// findQuotas opens the quota files from the process's group up to the top of the mount.
func (c *cgroup) findQuotas() {
	for _, files := range c.quotas {
		closeFile(files.quota)
		closeFile(files.period)
	}
	c.quotas = nil

	dirs, v1 := groupDirs(c.root, c.member, "cpu")
	for _, dir := range dirs {
		var files quotaFiles
		if v1 {
			files = quotaFiles{c.open(dir, "cpu.cfs_quota_us"), c.open(dir, "cpu.cfs_period_us")}
		} else {
			files.quota = c.open(dir, "cpu.max")
		}
		c.quotas = append(c.quotas, files)
	}
}

// memoryLimit returns the bytes of the tightest limit on the process's group and its ancestors.
func memoryLimit(root fs.FS) int64 {
	limit := int64(math.MaxInt64)
	dirs, _ := groupDirs(root, readFile(root, "proc/self/cgroup"), "memory")
	for _, dir := range dirs {
		// Version 1 also gives the limit of ancestors that the mount does not show.
		_, inherited, _ := strings.Cut(readFile(root, dir, "memory.stat"), "hierarchical_memory_limit ")
		for _, text := range []string{readFile(root, dir, "memory.max"), readFile(root, dir, "memory.limit_in_bytes"), inherited} {
			line, _, _ := strings.Cut(text, "\n")
			if n := number([]byte(line)); n > 0 {
				limit = min(limit, n)
			}
		}
	}
	return limit
}

// groupOf finds in /proc/self/cgroup the group of a controller. Where both versions are
// mounted, it is that of version 1 if that has the controller.
func groupOf(membership, controller string) (group string, v1 bool) {
	for line := range strings.SplitSeq(membership, "\n") {
		fields := strings.SplitN(line, ":", 3) // hierarchy, controllers, path
		switch {
		case len(fields) < 3:
		case lists(fields[1], controller):
			return fields[2], true
		case fields[1] == "":
			group = fields[2]
		}
	}
	return group, false
}

// unescape undoes the quoting of paths in mountinfo.
var unescape = strings.NewReplacer(`\040`, " ", `\011`, "\t", `\012`, "\n", `\134`, `\`).Replace

// groupDirs returns the folders of a controller's group and of its ancestors, in every mount that shows them.
func groupDirs(root fs.FS, membership, controller string) (dirs []string, v1 bool) {
	group, v1 := groupOf(membership, controller)
	for line := range strings.SplitSeq(readFile(root, "proc/self/mountinfo"), "\n") {
		before, after, _ := strings.Cut(line, " - ")
		mount, source := strings.Split(before, " "), strings.Split(after, " ")
		if len(mount) < 5 || len(source) < 3 {
			continue
		}
		top := unescape(mount[3])
		mountPoint := unescape(mount[4])
		fsType := source[0]
		options := source[2]
		governs := fsType == "cgroup2"
		if v1 {
			governs = fsType == "cgroup" && lists(options, controller)
		}
		// A container's mount starts at its own group. One outside its namespace has ".." in its path.
		below, shown := strings.CutPrefix(group+"/", strings.TrimSuffix(top, "/")+"/")
		if !governs || !shown || strings.HasPrefix(below, "../") {
			continue
		}
		for dir := path.Join("/", below); ; dir = path.Dir(dir) {
			dirs = append(dirs, path.Join(".", mountPoint, dir))
			if dir == "/" {
				break
			}
		}
	}
	return dirs, v1
}

func lists(list, name string) bool { return slices.Contains(strings.Split(list, ","), name) }

// number parses a limit or a period. It gives 0 for "max" and "-1", which mean no limit.
func number(text []byte) int64 {
	if len(text) == 0 || text[0] < '0' || text[0] > '9' {
		return 0 // ParseInt would allocate its error
	}
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0
	}
	return n
}

func readFile(root fs.FS, elem ...string) string {
	text, _ := fs.ReadFile(root, path.Join(elem...)) // a missing or forbidden file sets no limit
	return string(text)
}

// open returns nil for a file that is missing or forbidden: such a file sets no quota.
func (c *cgroup) open(elem ...string) file {
	f, err := c.root.Open(path.Join(elem...))
	if err != nil {
		return nil
	}
	seekable, _ := f.(file)
	return seekable
}

// read returns a file's text, which is valid until the next read.
func (c *cgroup) read(f file) []byte {
	if f == nil {
		return nil
	}
	n, err := f.ReadAt(c.buffer[:], 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil
	}
	return bytes.TrimSpace(c.buffer[:n])
}

func closeFile(f file) {
	if f != nil {
		_ = f.Close() // it was only read
	}
}
