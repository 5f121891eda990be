package secret_test

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"strings"
	"testing"

	"github.com/tfblackbox/tfblackbox/internal/secret"
	"github.com/tfblackbox/tfblackbox/internal/tfstate/statetest"
)

// Whatever surrounds a state's password, it is found there, and is hidden in
// other text in each of the usual disguises.
func FuzzPasswordStaysHidden(f *testing.F) {
	f.Add("name", `{"a":["b"]}`, "postgres://ann:", "@db/", `p"w &<`)
	f.Add("tags", "\\", "%4", "==\n", "")
	f.Fuzz(func(t *testing.T, name, value, before, after, middle string) {
		const head, tail = "Zq7vK2", "x9Lw4T"
		password := head + strings.ToValidUTF8(middle, "") + tail
		attributes, _ := json.Marshal(map[string]string{"x" + name: value, "password": password})
		var m secret.Mask
		m.AddState(statetest.State("a.b=" + string(attributes)))

		quoted, _ := json.Marshal(password)
		for _, disguise := range []string{password, string(quoted), url.QueryEscape(password), base64.StdEncoding.EncodeToString([]byte(password))} {
			text := before + " " + disguise + " " + after
			if redacted := m.Redact(text); !m.Hides(text) || strings.Contains(redacted, disguise) {
				t.Errorf("%q became %q", text, redacted)
			}
		}
	})
}
