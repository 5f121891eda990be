package secret_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tfblackbox/tfblackbox/bench/workload"
	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/secret/secrettest"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

func twoVersions() (before, after *tfstate.Document) {
	for data := range (workload.Spec{Instances: workload.Medium.Instances, Serials: 2}).History(1) {
		before, after = after, tfstate.Parse(data, after)
	}
	return before, after
}

func BenchmarkFirstScan(b *testing.B) {
	doc, _ := twoVersions()
	b.SetBytes(doc.Size())
	for b.Loop() {
		for _, p := range doc.Pieces() {
			p.SetMark(0)
		}
		secret.Mark(doc)
	}
}

func BenchmarkMaskForDiff(b *testing.B) {
	before, after := twoVersions()
	secret.Mark(before)
	secret.Mark(after)
	older, newer := stateOf(b, before), stateOf(b, after)
	for b.Loop() {
		var m secret.Mask
		m.AddState(older)
		m.AddState(newer)
		m.Hides(strings.Repeat("0a", 32))
	}
}

func BenchmarkAddStateAgain(b *testing.B) {
	doc, _ := twoVersions()
	state := stateOf(b, doc)
	var m secret.Mask
	m.AddState(state)
	for b.Loop() {
		m.AddState(state)
	}
}

// BenchmarkHostile scans a value, learns its secrets and looks for them in it.
// The rate should be the same at either size.
func BenchmarkHostile(b *testing.B) {
	d := newDice(6)
	repeat := func(unit string) func(int) string {
		return func(size int) string { return encode("pw=aaaaaaaaaaaab " + strings.Repeat(unit, size/len(unit))) }
	}
	for _, c := range []struct {
		name string
		make func(size int) string
	}{
		{"base64", func(size int) string { return encode("pw=hunter2 " + d.base64(size)) }},
		{"one letter", repeat("a")},
		{"spaces", repeat(" ")},
		{"names", repeat("key=")},
		{"labels", repeat("name: ")},
		{"blocks", repeat("key: |\n ")},
		{"flags", repeat("--key ")},
		{"URLs", repeat("://a:b@")},
		{"at signs", repeat("://a:" + strings.Repeat("@", 2000))},
		{"curl", repeat("curl -u ")},
		{"escapes", repeat(`%25\\`)},
		{"keywords", repeat("ghp_.akia.xoxb.glpat-.sk_live.hvs.aiza ")},
		{"open keys", repeat("-----BEGIN PRIVATE KEY-----")},
		{"bombs", repeat(gzipped(strings.Repeat("a ", 1<<20)) + " ")},
		{"nesting", func(size int) string { return strings.Repeat("[", 250) + repeat("a ")(size) + strings.Repeat("]", 250) }},
		{"secrets", func(size int) string {
			logins := object{}
			for i := range size / 400 {
				logins[strconv.Itoa(i)] = object{"password": "shared-prefix-" + d.password(), "note": d.Text(secrettest.Lowers+" ", 330)}
			}
			return encode(logins)
		}},
	} {
		for _, megabytes := range []int{1, 20} {
			b.Run(c.name+"/"+strconv.Itoa(megabytes)+"MB", func(b *testing.B) {
				value := gjson.Parse(c.make(megabytes * 1e6))
				b.SetBytes(int64(len(value.Raw)))
				for b.Loop() {
					var m secret.Mask
					m.Add(secret.InValue("v", value))
					m.Hides(value.String())
				}
			})
		}
	}
}
