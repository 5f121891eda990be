package testlab

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// Manager stands in for systemd at the other end of NOTIFY_SOCKET.
type Manager struct {
	Socket string

	fd    int
	mu    sync.Mutex
	lines []string
}

// NewManager returns one with a socket of its own.
func NewManager() (*Manager, error) {
	dir, err := os.MkdirTemp("", "notify") // A test's directory is too long a name for a socket.
	if err != nil {
		return nil, err
	}
	m := &Manager{Socket: filepath.Join(dir, "socket")}
	if m.fd, err = unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0); err != nil {
		return nil, err
	}
	unix.CloseOnExec(m.fd)
	return m, unix.Bind(m.fd, &unix.SockaddrUnix{Name: m.Socket})
}

// Count returns how many lines that start with prefix have been sent so far.
// Only it reads the socket, so none is ever on its way.
func (m *Manager) Count(prefix string) (count int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for buffer := make([]byte, 4096); ; {
		n, _, err := unix.Recvfrom(m.fd, buffer, unix.MSG_DONTWAIT)
		if err != nil {
			break
		}
		m.lines = append(m.lines, strings.Split(string(buffer[:n]), "\n")...)
	}
	for _, line := range m.lines {
		if strings.HasPrefix(line, prefix) {
			count++
		}
	}
	return count
}

// Close removes the socket.
func (m *Manager) Close() error {
	return errors.Join(unix.Close(m.fd), os.RemoveAll(filepath.Dir(m.Socket)))
}
