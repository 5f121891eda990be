package local

import "os"

// SetFsync puts a stand-in between the Writer and the disk.
func (w *Writer) SetFsync(fsync func(*os.File) error) { w.fsync = fsync }
