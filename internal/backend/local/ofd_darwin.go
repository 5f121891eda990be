package local

// SetOpenFileLock is F_OFD_SETLK, which x/sys does not define for macOS.
const SetOpenFileLock = 90
