// Package mirror copies history to a shared bucket or directory, and merges it
// back. docs/mirror.md describes the format.
//
// Nothing coordinates those who use a mirror. That works because:
//
//   - A pack is written once, under a name that nobody else will choose.
//   - A pack needs no other pack to be read.
//   - Taking in the same thing twice, or in another order, changes nothing.
package mirror

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"filippo.io/age"

	"github.com/tfblackbox/tfblackbox/internal/backend"
	"github.com/tfblackbox/tfblackbox/internal/backend/s3"
	"github.com/tfblackbox/tfblackbox/internal/config"
)

// folder is where packs are kept.
type folder interface {
	Location() backend.Location
	// Put returns nil only once the whole file is durable. Until then List does not show it.
	Put(ctx context.Context, name string, data []byte) error
	Open(ctx context.Context, name string) (io.ReadCloser, error)
	List(ctx context.Context) ([]backend.Entry, error)
}

// Mirror is a place for packs. It is safe for concurrent use.
type Mirror struct {
	folder     folder
	recipients []age.Recipient
	// target tells mirrors apart. One with other recipients counts as another,
	// since they cannot read what was pushed before.
	target string
}

// Open returns a mirror to push to. It contacts nobody.
func Open(ctx context.Context, c config.Mirror) (*Mirror, error) {
	m, err := OpenToPull(ctx, c)
	if err != nil {
		return nil, err
	}
	if m.recipients, err = config.ParseRecipients(c.Recipients); err != nil {
		return nil, fmt.Errorf("mirror %s: %w", m, err)
	} else if len(m.recipients) == 0 {
		return nil, fmt.Errorf("mirror %s has no recipient to encrypt to; give --recipient, TFBLACKBOX_MIRROR_RECIPIENTS or recipients in the mirror block", m)
	}
	m.target = m.targetFor(c.Recipients...)
	return m, nil
}

func (m *Mirror) targetFor(recipients ...string) string {
	return m.String() + " " + strings.Join(slices.Compact(slices.Sorted(slices.Values(recipients))), " ")
}

// OpenToPull is Open for one who needs no recipients.
func OpenToPull(ctx context.Context, c config.Mirror) (*Mirror, error) {
	if c.URL == "" {
		return nil, errors.New("no mirror is named; give its URL, TFBLACKBOX_MIRROR or a mirror block in the configuration")
	}
	url, err := config.ParseMirrorURL(c.URL)
	if err != nil {
		return nil, err
	}
	m := new(Mirror)
	if strings.HasPrefix(url, s3.Scheme) {
		m.folder, err = s3.NewFolder(ctx, url, c.S3)
	} else {
		m.folder, err = newDirectory(url)
	}
	return m, err
}

func (m *Mirror) String() string { return m.folder.Location().String() }
