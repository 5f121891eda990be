package capture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// Stdin is the file name that means standard input.
const Stdin = "-"

// Import records files, in order, as versions of the state at location. A file
// that cannot be read stops none of the others.
func (r *Recorder) Import(ctx context.Context, location backend.Location, files []string, stdin io.Reader) error {
	var unread, unrecorded []error
	err := readAhead(ctx, r, files,
		func(file string) int64 {
			if info, err := os.Stat(file); err == nil {
				return info.Size()
			}
			return 0
		},
		func(file string, awaitRoom func() error) (*content, error) {
			return r.fetch(input(file, stdin), awaitRoom)
		},
		func(file string, c *content, err error) error {
			if err == nil && file == Stdin && c.buffer.Len() == 0 {
				// Recording this would turn a failed `state pull` into an emptied state.
				err = errors.New("there is nothing on standard input; did the command before the pipe fail?")
			}
			if err != nil {
				unread = append(unread, fmt.Errorf("read %s: %w", file, backend.Cause(err)))
				return nil
			}
			v := r.parse(ctx, location, c)
			now := time.Now()
			v.Via, v.Written, v.Seen = snapshot.ViaImport, now, now
			r.add(v, nil, func(_ *snapshot.Snapshot, err error) {
				if err != nil {
					unrecorded = append(unrecorded, fmt.Errorf("record %s: %w", file, err))
				}
			})
			return nil
		})
	r.Flush()
	return errors.Join(errors.Join(unread...), errors.Join(unrecorded...), err)
}

// ReadFile reads a file that a user named, or Stdin, up to a limit.
func ReadFile(file string, stdin io.Reader, maxSize int64) ([]byte, error) {
	c, err := read(input(file, stdin), nil, maxSize)
	if err != nil {
		return nil, err
	}
	return c.buffer.Bytes(), nil
}

func input(file string, stdin io.Reader) opener {
	return func() (*backend.Object, error) {
		if file == Stdin {
			return &backend.Object{ReadCloser: io.NopCloser(stdin)}, nil
		}
		f, err := os.Open(file)
		if err != nil {
			return nil, err
		}
		info, err := f.Stat()
		if err != nil {
			return nil, errors.Join(err, f.Close())
		}
		return &backend.Object{ReadCloser: f, Size: info.Size()}, nil
	}
}
