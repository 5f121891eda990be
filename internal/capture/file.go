package capture

import (
	"io"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// ReadFile reads a file that a user named, or Stdin, up to a limit.
func ReadFile(file string, stdin io.Reader, maxSize int64) ([]byte, error) {
	c, err := (&Recorder{opts: Options{MaxSize: maxSize}}).read(func() (*backend.Object, error) { return openInput(file, stdin) }, false)
	if err != nil {
		return nil, err
	}
	return c.buffer.Bytes(), nil
}
