package backendtest

const setOpenFileLock = 90 // F_OFD_SETLK, which x/sys does not define for macOS
