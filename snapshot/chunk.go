package snapshot

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/zstd"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// A chunk is one delta in bytes. All numbers are unsigned varints.
//
//	chunk   = count model* zstd(count step* text*)
//	model   = start count
//	step    = count<<1|1 start     copy pieces of the base
//	        | length<<1 role mark  take a new piece from the texts
//
// The models, joined, are the zstd frame's dictionary.

const dictionaryID = 1

var errChunk = errors.New("a chunk does not decode")

// codec holds a compressor and its buffers, which are costly to make.
type codec struct {
	encoder     *zstd.Encoder
	decoder     *zstd.Decoder
	input, dict []byte
}

var codecs = sync.Pool{New: func() any { return new(codec) }}

func borrowCodec() *codec { return codecs.Get().(*codec) } //nolint:forcetypeassert // The pool holds nothing else.

func (c *codec) encode(d delta, base []*tfstate.Piece) ([]byte, error) {
	chunk := appendNumbers(nil, len(d.models))
	for _, m := range d.models {
		chunk = appendNumbers(chunk, m.start, m.count)
	}
	c.input = appendNumbers(c.input[:0], len(d.steps))
	for _, s := range d.steps {
		if p := s.literal; p != nil {
			c.input = appendNumbers(c.input, len(p.Text())<<1, int(p.Role()), int(p.Mark()))
		} else {
			c.input = appendNumbers(c.input, s.copied.count<<1|1, s.copied.start)
		}
	}
	for _, s := range d.steps {
		if s.literal != nil {
			c.input = append(c.input, s.literal.Text()...)
		}
	}
	var err error
	if dict := zstd.WithEncoderDictRaw(dictionaryID, c.dictionary(d.models, base)); c.encoder != nil {
		err = c.encoder.ResetWithOptions(nil, dict)
	} else {
		c.encoder, err = zstd.NewWriter(nil, dict, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(chunkSize), zstd.WithLowerEncoderMem(true),
			zstd.WithEncoderCRC(false)) // GCM checks more
	}
	if err != nil {
		return nil, err
	}
	// EncodeAll would set up a second encoder beside the one that streams.
	out := bytes.NewBuffer(chunk)
	c.encoder.ResetContentSize(out, int64(len(c.input)))
	_, err = c.encoder.Write(c.input)
	err = errors.Join(err, c.encoder.Close())
	return out.Bytes(), err
}

func (c *codec) dictionary(models []span, base []*tfstate.Piece) []byte {
	size := 0
	for _, m := range models {
		for _, p := range base[m.start:m.end()] {
			size += len(p.Text())
		}
	}
	c.dict = slices.Grow(c.dict[:0], size)
	for _, m := range models {
		for _, p := range base[m.start:m.end()] {
			c.dict = append(c.dict, p.Text()...)
		}
	}
	return c.dict
}

// decode returns the steps of a chunk.
func (c *codec) decode(chunk []byte, base []*tfstate.Piece) ([]step, error) {
	in := numbers{rest: chunk}
	models := make([]span, in.next(len(chunk)))
	for i := range models {
		models[i].start = in.next(len(base))
		models[i].count = in.next(len(base) - models[i].start)
	}
	if in.failed {
		return nil, errChunk
	}
	plain, err := c.decompress(in.rest, c.dictionary(models, base))
	if err != nil {
		return nil, errors.Join(errChunk, err)
	}

	type literal struct{ step, length, role, mark int }
	var literals []literal
	in = numbers{rest: plain}
	steps := make([]step, in.next(len(plain)))
	for i := range steps {
		if op := in.next(math.MaxInt); op&1 == 0 {
			literals = append(literals, literal{i, op >> 1, in.next(int(tfstate.Closing)), in.next(math.MaxUint8)})
		} else {
			steps[i].copied = span{in.next(len(base) - op>>1), op >> 1}
		}
	}
	texts := unsafe.String(unsafe.SliceData(in.rest), len(in.rest)) //nolint:gosec // Nothing else holds plain.
	for _, l := range literals {
		if l.length == 0 || l.length > len(texts) {
			return nil, errChunk
		}
		steps[l.step].literal = tfstate.NewPiece(tfstate.Role(l.role), texts[:l.length], tfstate.Mark(l.mark)) //nolint:gosec // Bounded above.
		texts = texts[l.length:]
	}
	if in.failed || texts != "" {
		return nil, errChunk
	}
	return steps, nil
}

func (c *codec) decompress(frame, dict []byte) (plain []byte, err error) {
	if c.decoder == nil {
		if c.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(4<<30)); err != nil {
			return nil, err
		}
	}
	if err := c.decoder.ResetWithOptions(nil, zstd.WithDecoderDictRaw(dictionaryID, dict)); err != nil {
		return nil, err
	}
	return c.decoder.DecodeAll(frame, nil)
}

// apply appends the pieces that steps describe.
func apply(pieces []*tfstate.Piece, steps []step, base []*tfstate.Piece) []*tfstate.Piece {
	for _, s := range steps {
		if s.literal != nil {
			pieces = append(pieces, s.literal)
		} else {
			pieces = append(pieces, base[s.copied.start:s.copied.end()]...)
		}
	}
	return pieces
}

func appendNumbers(b []byte, values ...int) []byte {
	for _, n := range values {
		b = binary.AppendUvarint(b, uint64(n)) //nolint:gosec // Lengths and positions are not negative.
	}
	return b
}

// numbers reads varints, and remembers a failure so that callers check once.
type numbers struct {
	rest   []byte
	failed bool
}

func (n *numbers) next(limit int) int {
	v, size := binary.Uvarint(n.rest)
	if size <= 0 || limit < 0 || v > uint64(limit) {
		n.failed = true
		return 0
	}
	n.rest = n.rest[size:]
	return int(v) //nolint:gosec // At most limit.
}
