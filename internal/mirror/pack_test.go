package mirror

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tfblackbox/tfblackbox/bench/workload"
	bt "github.com/tfblackbox/tfblackbox/internal/backend/backendtest"
	"github.com/tfblackbox/tfblackbox/internal/capture/capturetest"
	"github.com/tfblackbox/tfblackbox/snapshot"
)

func encode(fill func(*encoder)) []byte {
	var text bytes.Buffer
	e := must(newEncoder(&text, header{Name: "pack", Origin: "host/1"}))
	fill(e)
	must(0, e.close())
	return text.Bytes()
}

func decode(text []byte, maxSize int64) (contents [][]byte, err error) {
	d, err := newDecoder(bytes.NewReader(text), maxSize)
	if err != nil {
		return nil, err
	}
	defer d.close()
	for {
		switch r, content, err := d.record(); {
		case errors.Is(err, io.EOF):
			return contents, nil
		case err != nil:
			return contents, err
		case r.Snapshot != nil:
			contents = append(contents, bytes.Clone(content))
		}
	}
}

func TestAPackCostsWhatChanged(t *testing.T) {
	t.Parallel()
	history := append(slices.Collect(workload.Spec{Instances: 200, Serials: 20}.History(1)), nil, []byte("\xff not JSON"))
	pack := func(versions [][]byte) []byte {
		return encode(func(e *encoder) {
			for _, data := range versions {
				e.claim(prod, "", epoch, data)
			}
		})
	}
	whole := pack(history)
	if !slices.EqualFunc(must(decode(whole, 1<<20)), history, bytes.Equal) {
		t.Error("the history came back changed")
	}
	if one := pack(history[:1]); len(whole) > 2*len(one) {
		t.Errorf("20 versions take %d bytes, and one takes %d", len(whole), len(one))
	}
}

func TestPushesStayWithinTheLimits(t *testing.T) {
	t.Parallel()
	l, runner, merged := newLab(t), capturetest.New(t), capturetest.New(t)
	bt.Must(t, runner.Archive.Write(t.Context(), func(tx *snapshot.Tx) (err error) {
		for n := 0; n <= quota.Count && err == nil; n++ {
			_, _, err = tx.Add(version(prod, fmt.Sprint(n), epoch.Add(time.Duration(n)), bt.State(n)))
		}
		return err
	}))
	bt.Equal(t, "packs", l.push(runner).Packs, 2)
	bt.Equal(t, "pull", l.pull(merged), Pulled{Packs: 2, Snapshots: quota.Count + 1, Problems: []Problem{}})
	for _, q := range []snapshot.Quota{{Count: 9, Bytes: 1, Novel: 1 << 20}, {Count: 9, Bytes: 1 << 20, Novel: 1}} {
		bt.Equal(t, "snapshots", must(runner.Archive.Outgoing(t.Context(), snapshot.Cursor{}, q)).Len(), 1)
	}
}

// A file whose date is pinned gives all its observations one instant.
func TestManyObservationsOfOneInstantArePulled(t *testing.T) {
	t.Parallel()
	l, runner, merged := newLab(t), capturetest.New(t), capturetest.New(t)
	bt.Must(t, runner.Archive.Write(t.Context(), func(tx *snapshot.Tx) (err error) {
		for n := 0; n <= maxAtOnce && err == nil; n++ {
			err = tx.Observe(snapshot.Observation{Location: prod, Aspect: snapshot.OfContent, Since: epoch, Facts: fmt.Appendf(nil, `{"n":%d}`, n)})
		}
		return err
	}))
	bt.Equal(t, "packs", l.push(runner).Packs, 2)
	bt.Equal(t, "problems", l.pull(merged).Problems, []Problem{})
	bt.Equal(t, "observations", len(must(merged.Archive.Observations(t.Context()))), maxAtOnce+1)
}

func TestDecoderRefuses(t *testing.T) {
	t.Parallel()
	claim := func(e *encoder, size int64, edits ...int64) {
		e.json(record{Name: "x", Snapshot: &snapshotRecord{Size: size}})
		for _, n := range edits {
			e.number(n)
		}
	}
	for want, text := range map[string][]byte{
		"later format":   []byte(magicPrefix + "2\n"),
		"no pack":        bytes.Repeat([]byte("x"), 100),
		"max_state_size": encode(func(e *encoder) { claim(e, 1<<40) }),
		"longer records": encode(func(e *encoder) { e.number(maxRecordSize + 1) }),
		"malformed":      encode(func(e *encoder) { claim(e, 4, 4<<1|1, 0) }),
		"match its SHA":  encode(func(e *encoder) { claim(e, 1, 1<<1, 'x') }),
		"unexpected EOF": encode(func(e *encoder) { claim(e, 9, 9<<1) }),
		"more or longer r": encode(func(e *encoder) {
			for i := range maxRecords {
				e.event(snapshot.Event{Action: snapshot.Export, At: epoch.Add(time.Duration(i))})
			}
		}),
		"records than a pack": encode(func(e *encoder) {
			for range 2 {
				e.event(snapshot.Event{Action: snapshot.Export, Detail: strings.Repeat("x", maxEventText/2)})
			}
		}),
		"at one instant": encode(func(e *encoder) {
			for i := range maxAtOnce + 1 {
				e.event(snapshot.Event{Action: snapshot.Export, At: epoch, Detail: fmt.Sprint(i)})
			}
		}),
		"of one place": encode(func(e *encoder) {
			for i := range maxAtOnce + 1 {
				e.observation(snapshot.Observation{Location: prod, Since: epoch, Facts: fmt.Append(nil, i)})
			}
		}),
	} {
		if _, err := decode(text, 1<<20); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// FuzzDecoder compresses its input, which would otherwise rarely get past zstd.
func FuzzDecoder(f *testing.F) {
	const maxSize = 1 << 12
	compressor := must(zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest)))
	seed := encode(func(e *encoder) {
		e.lock(snapshot.StateLock{State: prod, Lock: snapshot.Lock{Status: snapshot.LockHeld}})
		e.observation(snapshot.Observation{Location: prod, Facts: []byte("{}")})
		e.event(snapshot.Event{Action: snapshot.Ran, Job: &snapshot.Job{Actor: "ann"}})
		e.claim(prod, "1", epoch, bt.State(1))
		e.claim(prod, "2", epoch, bt.State(2))
	})
	f.Add(must(must(zstd.NewReader(nil)).DecodeAll(seed[len(magic):], nil)))
	f.Fuzz(func(t *testing.T, plain []byte) {
		for _, text := range [][]byte{compressor.EncodeAll(plain, []byte(magic)), append([]byte(magic), plain...)} {
			contents, _ := decode(text, maxSize) // Most are errors.
			for _, content := range contents {
				if len(content) > maxSize {
					t.Fatalf("a snapshot of %d bytes came through", len(content))
				}
			}
		}
	})
}
