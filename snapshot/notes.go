package snapshot

import (
	"fmt"
	"sync"

	"github.com/klauspost/compress/zstd"
)

// A note is a small record that is kept encrypted like a state's content: an
// observation, a dossier or a finding.

// Their options are constant, and valid. Both are safe for concurrent use.
var (
	noteEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false),
			zstd.WithWindowSize(128<<10), zstd.WithLowerEncoderMem(true))
		return encoder
	})
	noteDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(workers()))
		return decoder
	})
)

func (k keys) sealNote(note []byte, binding message) []byte {
	return k.content.Seal(nil, nil, noteEncoder().EncodeAll(note, nil), binding)
}

func (k keys) openNote(sealed []byte, binding message) ([]byte, error) {
	note, err := k.content.Open(sealed[:0], nil, sealed, binding)
	if err == nil {
		note, err = noteDecoder().DecodeAll(note, nil)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: a finding or an observation: %w", ErrDamaged, err)
	}
	return note, nil
}
