// Package secrettest makes up secrets at run time, so that none is written in the source.
package secrettest

import (
	"encoding/base64"
	"encoding/pem"
	"math/rand/v2"
	"strings"
)

// Alphabets for Dice.Text.
const (
	Lowers  = "abcdefghijklmnopqrstuvwxyz"
	Uppers  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	Digits  = "0123456789"
	Letters = Lowers + Uppers
	Alnum   = Letters + Digits
)

// Dice gives the same values for the same seed.
type Dice struct{ *rand.Rand }

// NewDice returns the Dice for a seed.
func NewDice(seed uint64) Dice { return Dice{rand.New(rand.NewPCG(seed, 1))} } //nolint:gosec // It must repeat.

// Text returns n characters from an alphabet.
func (d Dice) Text(alphabet string, n int) string {
	text := make([]byte, n)
	for i := range text {
		text[i] = alphabet[d.IntN(len(alphabet))]
	}
	return string(text)
}

// Bytes returns n of any value.
func (d Dice) Bytes(n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(d.UintN(256)) //nolint:gosec // It fits.
	}
	return data
}

// Pick returns one of the choices.
func (d Dice) Pick(choices ...string) string { return choices[d.IntN(len(choices))] }

// Hex returns n digits.
func (d Dice) Hex(n int) string { return d.Text("0123456789abcdef", n) }

// Base64 returns the encoding of n bytes.
func (d Dice) Base64(n int) string { return base64.StdEncoding.EncodeToString(d.Bytes(n)) }

// UUID returns one of no particular version.
func (d Dice) UUID() string {
	return strings.Join([]string{d.Hex(8), d.Hex(4), d.Hex(4), d.Hex(4), d.Hex(12)}, "-")
}

// GitHubToken returns the shape of a personal access token.
func (d Dice) GitHubToken() string { return "ghp_" + d.Text(Alnum, 36) }

// PEM returns a block with a label, and no line break after it.
func (d Dice) PEM(label string) string {
	return strings.TrimSpace(string(pem.EncodeToMemory(&pem.Block{Type: label, Bytes: d.Bytes(300)})))
}

// JWT returns a token whose signature is random.
func (d Dice) JWT() string {
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + encode([]byte(`{"sub":"`+d.UUID()+`"}`)) + "." + encode(d.Bytes(64))
}
