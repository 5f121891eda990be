package snapshot

import (
	"fmt"

	"github.com/klauspost/compress/s2"
)

// A note is a small record that is kept encrypted like a state's content: an
// observation, a dossier or a finding.

func (k keys) sealNote(note []byte, binding message) []byte {
	return k.content.Seal(nil, nil, s2.EncodeBetter(nil, note), binding)
}

func (k keys) openNote(sealed []byte, binding message) ([]byte, error) {
	note, err := k.content.Open(sealed[:0], nil, sealed, binding)
	if err == nil {
		note, err = s2.Decode(nil, note)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: a finding or an observation: %w", ErrDamaged, err)
	}
	return note, nil
}
