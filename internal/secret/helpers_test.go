package secret_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/secret/secrettest"
	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

type object = map[string]any

// dice adds the values that only these tests have.
type dice struct{ secrettest.Dice }

func newDice(seed uint64) dice { return dice{secrettest.NewDice(seed)} }

// base64 is n characters long.
func (d dice) base64(n int) string { return d.Text(secrettest.Alnum+"+/", n) }

// password needs no escaping in a script or a URL.
func (d dice) password() string { return d.Text(secrettest.Alnum+"!#*-_", 16+d.IntN(16)) }

func encode(v any) string {
	data, err := json.Marshal(v)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func b64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func gzipped(text string) string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return b64(zipped.String())
}

// stateText returns a state with one resource, which has these instances.
func stateText(resourceType string, instances ...string) []byte {
	return fmt.Appendf(nil, `{"version":4,"serial":1,"lineage":"l","outputs":{},"resources":[`+
		`{"mode":"managed","type":%q,"name":"a","instances":[%s]}]}`, resourceType, strings.Join(instances, ","))
}

func stateOf(tb testing.TB, doc *tfstate.Document) *tfstate.State {
	tb.Helper()
	s, err := doc.State(nil)
	if err != nil {
		tb.Fatal(err)
	}
	return s
}

func inInstance(tb testing.TB, resourceType, instance string) (hits secret.Hits) {
	tb.Helper()
	for o := range stateOf(tb, tfstate.Parse(stateText(resourceType, instance), nil)).Objects() {
		hits = secret.InObject(o)
	}
	return hits
}

// describe writes each hit as path=value, then ! if certain and * if marked.
func describe(hits secret.Hits) string {
	var lines []string
	for _, hit := range hits {
		line := hit.Value
		if len(hit.Path) > 0 {
			line = strings.Join(hit.Path, ".") + "=" + line
		}
		if hit.Certain {
			line += "!"
		}
		if hit.Marked {
			line += "*"
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, " | ")
}

func maskOf(values ...string) *secret.Mask {
	m := new(secret.Mask)
	for _, value := range values {
		m.Add(secret.Hits{{Value: value}})
	}
	return m
}
