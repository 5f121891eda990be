package local

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/tfblackbox/tfblackbox/internal/backend"
)

// Open implements backend.Backend.
func (b *Backend) Open(_ context.Context, entry backend.Entry) (*backend.Object, error) {
	f, info, err := b.open(entry.Name)
	if absent(err) {
		return nil, backend.ErrChanged
	} else if err != nil {
		return nil, err
	}
	object := &backend.Object{
		ReadCloser: &steadyReader{file: f, stamp: stamp(info)},
		Size:       info.Size(), Modified: info.ModTime(), Placed: changeTime(info),
	}
	if object.Modified.After(object.Placed) { // set into the future
		object.Modified = object.Placed
	}
	return object, nil
}

func (b *Backend) open(name string) (*os.File, fs.FileInfo, error) {
	root, err := os.OpenRoot(b.root)
	if err != nil {
		return nil, nil, backend.Cause(err)
	}
	defer root.Close()
	// Without O_NONBLOCK, a FIFO put in the file's place would hang us.
	f, err := root.OpenFile(b.relative(name), os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, nil, backend.Cause(err)
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errNotRegular
	}
	if err != nil {
		return nil, nil, errors.Join(err, f.Close())
	}
	return f, info, nil
}

// steadyReader fails a read that overlapped a write. Terraform rewrites in
// place, and the start of one version with the end of the next can be valid JSON.
type steadyReader struct {
	file  *os.File
	stamp string
	head  []byte // far enough to hold the serial
}

const headSize = 256

func (r *steadyReader) Read(p []byte) (int, error) {
	n, err := r.file.Read(p)
	r.head = append(r.head, p[:min(n, headSize-len(r.head))]...)
	if err == io.EOF && !r.steady() {
		err = backend.ErrChanged
	}
	return n, err
}

// steady looks at the head again because file times can be coarser than the
// pace of an apply.
func (r *steadyReader) steady() bool {
	info, err := r.file.Stat()
	if err != nil || stamp(info) != r.stamp {
		return false
	}
	head := make([]byte, len(r.head))
	_, err = r.file.ReadAt(head, 0)
	return err == nil && bytes.Equal(head, r.head)
}

func (r *steadyReader) Close() error { return r.file.Close() }
