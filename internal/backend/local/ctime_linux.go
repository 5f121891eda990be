package local

import (
	"io/fs"
	"syscall"
	"time"
)

// changeTime returns when a file last changed in any way. Unlike the
// modification time, a copy or a move cannot set it back.
func changeTime(info fs.FileInfo) time.Time {
	return time.Unix(info.Sys().(*syscall.Stat_t).Ctim.Unix()) //nolint:forcetypeassert // Always so on Linux.
}
