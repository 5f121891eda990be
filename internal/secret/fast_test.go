package secret

import (
	"encoding/base64"
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
	"pgregory.net/rapid"
)

// These hold the loops that were written for speed to their plain equivalents.

func TestRunsAreThoseOfARegularExpression(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, n := rapid.StringMatching(`[ab1A+ .=]{0,60}`).Draw(t, "text"), rapid.IntRange(1, 8).Draw(t, "length")
		for pattern, found := range map[string]func(func(int, int) bool){
			`[ab1A]{N,}`: runs(text, alphanumeric, n), `[ab1A+]{N,}=*`: base64Runs(text, n),
		} {
			var got []string
			for start, end := range found {
				got = append(got, text[start:end])
			}
			if want := regexp.MustCompile(strings.Replace(pattern, "N", strconv.Itoa(n), 1)).FindAllString(text, -1); !slices.Equal(got, want) {
				t.Fatalf("%s: got %q, want %q", pattern, got, want)
			}
		}
	})
}

func TestBase64InEitherAlphabet(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		data := rapid.SliceOf(rapid.Byte()).Draw(t, "data")
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.RawURLEncoding} {
			if got := appendBase64(nil, encoding.EncodeToString(data)); !slices.Equal(got, data) {
				t.Fatalf("got %x", got)
			}
		}
	})
}

func TestStringsAreReadAsGJSONReadsThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		written, err := json.Marshal(rapid.String().Draw(t, "any"))
		if err != nil {
			t.Fatal(err)
		}
		escapes := rapid.StringMatching(`(a|é|\\[\\"/bfnrt]|\\u00e9|\\ud83d\\ude00){0,8}`).Draw(t, "escapes")
		for _, literal := range []string{string(written), `"` + escapes + `"`} {
			if value, _, rest := cutScalar(literal + `,"b"`); value != gjson.Parse(literal).Str || rest != `,"b"` {
				t.Fatalf("%s: got %q and %q", literal, value, rest)
			}
		}
	})
}

func TestNoEncodingIsTooShortForTheShortestValue(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`Q7![a-z]{1,20}`).Draw(t, "value")
		var m Mask
		m.Add(Hits{{Value: value}})
		if text := "a " + base64.RawURLEncoding.EncodeToString([]byte(value)) + " b"; !m.Knows(text) {
			t.Fatalf("it is not known in %q", text)
		}
	})
}
