package mirror

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/klauspost/compress/zstd"
)

// Anyone who can push can write any bytes, so a reader believes no length. The
// limits are above all that a writer's quota lets through.
const (
	maxRecords    = 4 * 4096
	maxRecordSize = 64 << 20
	maxRecordText = 1 << 30 // of all records together
)

// A refusal is a pack that may be sound, but that this reader will not take.
type refusal struct{ error }

var (
	errMalformed = errors.New("its content is malformed")
	errRecords   = refusal{errors.New("it has more or longer records than a pack may")}
)

// decoder reads a pack's clear text.
type decoder struct {
	header header

	decompressor *zstd.Decoder
	in           *bufio.Reader
	maxSize      int64 // of one snapshot

	records, text, edits, content int64 // what is left of each limit
	notes                         tally

	line, base, next bytes.Buffer
}

func newDecoder(r io.Reader, maxSize int64) (*decoder, error) {
	start := make([]byte, len(magic))
	if _, err := io.ReadFull(r, start); err != nil {
		return nil, cutShort(err)
	}
	if string(start) != magic {
		if strings.HasPrefix(string(start), magicPrefix) {
			return nil, refusal{errors.New("it has a later format than this release reads; upgrade tfblackbox")}
		}
		return nil, errors.New("it is no pack")
	}
	decompressor, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window))
	if err != nil {
		return nil, err
	}
	d := &decoder{
		decompressor: decompressor, in: bufio.NewReader(decompressor), maxSize: maxSize,
		records: maxRecords, text: maxRecordText, content: quota.Bytes + maxSize,
	}
	d.edits = d.content / 16
	if more, err := d.json(&d.header); err != nil || !more || !d.header.valid() {
		d.close()
		return nil, errors.Join(errMalformed, err)
	}
	return d, nil
}

func (d *decoder) close() { d.decompressor.Close() }

// record returns the next record, and a snapshot's content, which lasts until
// the next call. After the last it returns io.EOF.
func (d *decoder) record() (r record, content []byte, err error) {
	more, err := d.json(&r)
	switch {
	case err != nil:
		return r, nil, err
	case !more:
		// Only reading to the very end shows that nothing was cut off or added.
		if _, err = d.in.ReadByte(); err == nil {
			err = errMalformed
		}
		return r, nil, err
	case !r.valid():
		return r, nil, errMalformed
	case r.Event != nil:
		return r, nil, d.notes.event(r.Event, d.line.Len())
	case r.Observation != nil:
		return r, nil, d.notes.observation(r.Store, r.Name, r.Observation.Aspect, r.Observation.Since)
	case r.Snapshot == nil || r.Snapshot.Deleted:
		return r, nil, nil
	}
	err = d.readContent(r.Snapshot)
	return r, d.base.Bytes(), err
}

func (d *decoder) json(into any) (more bool, err error) {
	size, err := d.number()
	if err != nil || size == 0 {
		return false, err
	}
	if d.records, d.text = d.records-1, d.text-size; d.records < 0 || d.text < 0 || size > maxRecordSize {
		return false, errRecords
	}
	d.line.Reset()
	if err := d.copy(&d.line, size); err != nil {
		return false, err
	}
	if json.Unmarshal(d.line.Bytes(), into) != nil { // Its error could quote the pack.
		return false, errMalformed
	}
	return true, nil
}

// readContent leaves a snapshot's content in d.base.
func (d *decoder) readContent(s *snapshotRecord) error {
	if s.Size > d.maxSize {
		return refusal{fmt.Errorf("it holds a state that is larger than max_state_size, which is %s", humanize.IBytes(uint64(d.maxSize)))} //nolint:gosec // A positive size.
	}
	if d.content -= s.Size; d.content < 0 {
		return refusal{errors.New("its states add up to more than a pack may hold")}
	}
	for d.next.Reset(); int64(d.next.Len()) < s.Size; {
		if err := d.edit(s.Size - int64(d.next.Len())); err != nil {
			return err
		}
	}
	if d.base, d.next = d.next, d.base; sha256.Sum256(d.base.Bytes()) != s.SHA256 {
		return errors.New("a snapshot does not match its SHA-256")
	}
	return nil
}

func (d *decoder) edit(room int64) error {
	op, err := d.number()
	length := op >> 1
	switch d.edits--; {
	case err != nil:
		return err
	case length == 0 || length > room || d.edits < 0:
		return errMalformed
	case op&1 == 0:
		return d.copy(&d.next, length)
	}
	offset, err := d.number()
	if err != nil {
		return err
	} else if offset > int64(d.base.Len())-length {
		return errMalformed
	}
	d.next.Write(d.base.Bytes()[offset : offset+length])
	return nil
}

// copy is io.CopyN, without its cost for each of millions of short texts.
func (d *decoder) copy(to *bytes.Buffer, length int64) error {
	for length > 0 {
		text, err := d.in.Peek(int(min(length, int64(d.in.Size()))))
		if err != nil {
			return cutShort(err)
		}
		to.Write(text)
		n, _ := d.in.Discard(len(text)) // It is buffered.
		length -= int64(n)
	}
	return nil
}

func (d *decoder) number() (int64, error) {
	n, err := binary.ReadUvarint(d.in)
	if n > math.MaxInt64 {
		return 0, errMalformed
	}
	return int64(n), cutShort(err)
}

// cutShort keeps an early end from passing for the pack's own.
func cutShort(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}
