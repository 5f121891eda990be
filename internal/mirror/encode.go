package mirror

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

// encoder writes a pack's clear text. It keeps its first error for close.
type encoder struct {
	compressor *zstd.Encoder
	out        *bufio.Writer
	base       *tfstate.Document
	err        error
}

func newEncoder(w io.Writer, h header) (*encoder, error) {
	if _, err := io.WriteString(w, magic); err != nil {
		return nil, err
	}
	compressor, err := zstd.NewWriter(w, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(window), zstd.WithLowerEncoderMem(true))
	if err != nil {
		return nil, err
	}
	e := &encoder{compressor: compressor, out: bufio.NewWriter(compressor), base: tfstate.Assemble(nil)}
	e.json(h)
	return e, nil
}

func (e *encoder) close() error {
	e.number(0)
	return errors.Join(e.err, e.out.Flush(), e.compressor.Close())
}

func (e *encoder) number(n int64) {
	_, _ = e.out.Write(binary.AppendUvarint(e.out.AvailableBuffer(), uint64(n))) //nolint:gosec // A length or an offset. Flush reports the error.
}

func (e *encoder) json(v any) {
	text, err := json.Marshal(v)
	e.err = errors.Join(e.err, err)
	e.number(int64(len(text)))
	_, _ = e.out.Write(text) // Flush reports it.
}

// snapshot writes s, whose content is nil for a deletion.
func (e *encoder) snapshot(s snapshot.Ranked, content *tfstate.Document) {
	e.json(record{Store: s.State.Store, Name: s.State.Name, Snapshot: &snapshotRecord{
		Written: s.Written, Tie: s.Tie, Rank: s.Rank, Seen: s.Seen, Version: s.Version, Via: s.Via,
		Unlocked: s.Unlocked, Deleted: !s.HasContent(), Wiped: s.Wiped(), SHA256: s.SHA256, Size: s.Size,
	}})
	if content == nil {
		return
	}
	for _, edit := range snapshot.Edits(content, e.base) {
		if edit.Text != "" {
			e.number(int64(len(edit.Text)) << 1)
			_, _ = e.out.WriteString(edit.Text) // Flush reports it.
		} else {
			e.number(edit.Length<<1 | 1)
			e.number(edit.Offset)
		}
	}
	e.base = content
}

func (e *encoder) lock(l snapshot.StateLock) {
	e.json(record{Store: l.State.Store, Name: l.State.Name, Lock: &lockRecord{
		Key: l.Key, Kind: l.Kind, Status: l.Status, Acquired: l.Acquired, Until: l.Until, Malformed: l.Malformed,
		ID: l.ID, Operation: l.Operation, Who: l.Who, Tool: l.Version, Created: l.Created,
	}})
}

func (e *encoder) observation(o snapshot.Observation) {
	e.json(record{Store: o.Store, Name: o.Name, Observation: &observationRecord{
		Aspect: o.Aspect, Dir: o.Dir, Topic: o.Topic, Since: o.Since, Until: o.Until, Facts: string(o.Facts),
	}})
}

func (e *encoder) event(event snapshot.Event) { e.json(recordOfEvent(event)) }

func recordOfEvent(e snapshot.Event) record { return record{Event: &eventRecord{e, e.At}} }
