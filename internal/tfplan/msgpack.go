package tfplan

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/tidwall/gjson"
	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

var (
	null       = gjson.Parse("null")
	errTooDeep = fmt.Errorf("a value in it nests deeper than the limit of %d levels", tfstate.MaxDepth)
)

// value converts a DynamicValue message to JSON, and lists its unknown parts.
func (d *decoder) value(message field) (gjson.Result, []Path) {
	packed := d.get(message.bytes, 1).bytes
	if len(packed) == 0 {
		return null, nil
	}
	t := transcoder{plan: d, in: msgpack.NewDecoder(bytes.NewReader(packed)), out: make([]byte, 0, len(packed)*5/4)}
	switch _, err := t.value(0); {
	case errors.Is(err, errTooDeep):
		d.fail(err)
	case err != nil: // The library's message may quote a byte of the value.
		d.fail(damaged("a value does not decode"))
	default:
		return gjson.ParseBytes(t.out), t.unknown
	}
	return null, nil
}

// transcoder turns cty's msgpack into JSON without the provider's schema.
type transcoder struct {
	plan    *decoder
	in      *msgpack.Decoder
	out     []byte
	path    Path
	unknown []Path
}

// value converts the next value. For an unknown one it writes null.
func (t *transcoder) value(depth int) (known bool, err error) {
	code, err := t.in.PeekCode()
	switch {
	case err != nil || t.plan.err != nil:
		return false, io.ErrUnexpectedEOF
	case depth > tfstate.MaxDepth:
		return false, errTooDeep
	case msgpcode.IsExt(code):
		t.unknown, t.out = append(t.unknown, t.plan.keep(t.path)), append(t.out, "null"...)
		return false, t.in.Skip()
	case msgpcode.IsFixedMap(code) || code == msgpcode.Map16 || code == msgpcode.Map32:
		return true, t.object(depth + 1)
	case msgpcode.IsFixedArray(code) || code == msgpcode.Array16 || code == msgpcode.Array32:
		return t.list(depth + 1)
	default:
		return true, t.scalar()
	}
}

func (t *transcoder) object(depth int) error {
	n, err := t.in.DecodeMapLen()
	if err != nil {
		return err
	}
	t.out = append(t.out, '{')
	empty := len(t.out)
	for range n {
		name, err := t.in.DecodeString()
		if err != nil {
			return err
		}
		start := len(t.out)
		if start > empty {
			t.out = append(t.out, ',')
		}
		t.quote(name)
		t.out = append(t.out, ':')
		if known, err := t.below(name, depth); err != nil {
			return err
		} else if !known {
			t.out = t.out[:start]
		}
	}
	t.out = append(t.out, '}')
	return nil
}

func (t *transcoder) list(depth int) (known bool, err error) {
	n, err := t.in.DecodeArrayLen()
	if err != nil {
		return false, err
	}
	// A value of dynamic type follows its type, which is the only binary in cty.
	if code, _ := t.in.PeekCode(); n == 2 && msgpcode.IsBin(code) {
		if err := t.in.Skip(); err != nil {
			return false, err
		}
		return t.value(depth)
	}
	t.out = append(t.out, '[')
	for i := range n {
		if i > 0 {
			t.out = append(t.out, ',')
		}
		if _, err := t.below(strconv.Itoa(i), depth); err != nil {
			return false, err
		}
	}
	t.out = append(t.out, ']')
	return true, nil
}

func (t *transcoder) below(step string, depth int) (known bool, err error) {
	t.path = append(t.path, step)
	known, err = t.value(depth)
	t.path = t.path[:len(t.path)-1]
	return known, err
}

func (t *transcoder) scalar() error {
	v, err := t.in.DecodeInterfaceLoose()
	switch v := v.(type) {
	case nil:
		t.out = append(t.out, "null"...)
	case string:
		t.quote(v)
	case float64:
		if math.IsInf(v, 0) || math.IsNaN(v) {
			t.quote(fmt.Sprint(v))
		} else {
			t.out = strconv.AppendFloat(t.out, v, 'g', -1, 64)
		}
	default:
		t.out = fmt.Append(t.out, v)
	}
	return err
}

func (t *transcoder) quote(s string) {
	t.out, _ = jsontext.AppendQuote(t.out, s) // It replaces invalid UTF-8.
}
