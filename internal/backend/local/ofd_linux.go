package local

import "golang.org/x/sys/unix"

// SetOpenFileLock is the fcntl command for a lock that conflicts with
// Terraform's, but survives our closing other descriptors of the file.
const SetOpenFileLock = unix.F_OFD_SETLK
