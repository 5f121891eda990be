package tfplan

import (
	"cmp"
	"iter"
	"strconv"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/tfblackbox/tfblackbox/internal/tfconfig"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// This file reads the member "tfplan". The numbers are those of the fields in
// planfile.proto that Terraform and OpenTofu have in common.

// formatVersion has not changed since Terraform 0.12.
const formatVersion = 3

// field is the value of a protobuf field, by wire type.
type field struct {
	number uint64
	bytes  []byte
}

func (f field) String() string { return string(f.bytes) }

func (d *decoder) fields(message []byte) iter.Seq2[int, field] {
	return func(yield func(int, field) bool) {
		for rest := message; len(rest) > 0 && d.err == nil; {
			number, wireType, size := protowire.ConsumeField(rest)
			if size < 0 {
				d.fail(damaged("its list of changes does not decode"))
				return
			}
			_, _, tagSize := protowire.ConsumeTag(rest)
			var f field
			switch wireType {
			case protowire.VarintType:
				f.number, _ = protowire.ConsumeVarint(rest[tagSize:])
			case protowire.BytesType:
				f.bytes, _ = protowire.ConsumeBytes(rest[tagSize:])
			default:
			}
			if rest = rest[size:]; !yield(int(number), f) {
				return
			}
		}
	}
}

// get returns a field that is not repeated, or the zero value.
func (d *decoder) get(message []byte, wanted int) (last field) {
	for number, f := range d.fields(message) {
		if number == wanted {
			last = f
		}
	}
	return last
}

func (d *decoder) plan(p *Plan, message []byte) {
	if version := d.get(message, 1).number; version != formatVersion {
		d.unknown("plan format version", version)
	}
	p.Variables, p.Backend, p.Workspace = map[string]gjson.Result{}, tfconfig.Local, tfconfig.DefaultWorkspace
	for number, f := range d.fields(message) {
		switch number {
		case 2:
			p.Variables[d.get(f.bytes, 1).String()], _ = d.value(d.get(f.bytes, 2))
		case 3:
			p.Changes = d.resourceChange(p.Changes, f.bytes)
		case 4:
			p.Outputs = append(p.Outputs, d.output(f.bytes))
		case 13:
			p.Backend.Type = d.get(f.bytes, 1).String()
			p.Backend.Settings, _ = d.value(d.get(f.bytes, 2))
			p.Workspace = cmp.Or(d.get(f.bytes, 3).String(), p.Workspace)
		case 14:
			p.Tool = f.String()
		case 18:
			p.Drift = d.resourceChange(p.Drift, f.bytes)
		case 20:
			p.Errored = f.number != 0
		case 21:
			p.Created, _ = time.Parse(time.RFC3339, f.String())
		}
	}
}

func (d *decoder) resourceChange(changes []Change, message []byte) []Change {
	address := d.get(message, 13).String()
	if address == "" {
		address = d.addressInParts(message)
	}
	if a, _ := ParseAddress(address); isEphemeral(a) {
		return changes
	}
	c := d.change(d.get(message, 9).bytes)
	c.Previous, c.Provider, c.Reason = d.get(message, 14).String(), d.get(message, 8).String(), reasons[d.get(message, 12).number]
	return d.add(changes, address, d.get(message, 7).String(), c)
}

// addressInParts reads the fields that Terraform 1.0 and earlier wrote.
func (d *decoder) addressInParts(message []byte) string {
	var a tfstate.Address
	for number, f := range d.fields(message) {
		switch number {
		case 1:
			a.Module = f.String()
		case 2:
			a.Data = f.number == 1
		case 3:
			a.Type = f.String()
		case 4:
			a.Name = f.String()
		case 5:
			a.Key = tfstate.Key("[" + tfstate.Quote(f.String()) + "]")
		case 6:
			a.Key = tfstate.Key("[" + strconv.FormatUint(f.number, 10) + "]")
		}
	}
	return a.Instance()
}

func (d *decoder) output(message []byte) Output {
	d.countChange()
	c := d.change(d.get(message, 2).bytes)
	return Output{Values: c.Values, Name: d.get(message, 1).String(), Action: c.Action, Sensitive: d.get(message, 3).number != 0}
}

func (d *decoder) change(message []byte) (c Change) {
	var values []field
	for number, f := range d.fields(message) {
		switch number {
		case 2:
			values = append(values[:min(len(values), 2)], f)
		case 3:
			c.BeforeSensitive = append(c.BeforeSensitive, d.path(f.bytes))
		case 4:
			c.AfterSensitive = append(c.AfterSensitive, d.path(f.bytes))
		case 5:
			c.Importing, c.ImportID = true, d.get(f.bytes, 1).String()
		case 7:
			c.BeforeIdentity, _ = d.value(f)
		case 8:
			c.AfterIdentity, _ = d.value(f)
		}
	}
	number := d.get(message, 1).number
	if c.Action = actions[number]; c.Action == "" {
		d.unknown("action", number)
	}
	c.Before, c.After = null, null
	switch {
	case len(values) == 2:
		c.Before, _ = d.value(values[0])
		c.After, c.Unknown = d.value(values[1])
	case len(values) == 1 && c.Action == NoOp:
		c.After, c.Unknown = d.value(values[0])
		c.Before = c.After
	case len(values) == 1 && c.Action == Create:
		c.After, c.Unknown = d.value(values[0])
	case len(values) == 1 && (c.Action == Delete || c.Action == Forget):
		c.Before, _ = d.value(values[0])
	default:
		d.fail(damaged("a change has the wrong number of values"))
	}
	return c
}

func (d *decoder) path(message []byte) Path {
	var path Path
	for _, step := range d.fields(message) {
		key := gjson.Result{Type: gjson.String, Str: d.get(step.bytes, 1).String()}
		if element := d.get(step.bytes, 2); element.bytes != nil {
			key, _ = d.value(element)
		}
		if key.Type != gjson.String && key.Type != gjson.Number || len(path) == tfstate.MaxDepth {
			break // An element of a set has no index, so the path is that of the set.
		}
		path = append(path, key.String())
	}
	return d.keep(path)
}
