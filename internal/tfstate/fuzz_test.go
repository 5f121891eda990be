package tfstate_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/tfblackbox/tfblackbox/internal/tfstate"
)

// An address has one spelling, and whatever we print can be typed back.
func FuzzAddress(f *testing.F) {
	f.Add(`module.db[ "eu" ].aws_subnet.a[0]`, "x.y")
	f.Add(`data.a.b["\u00e9$${"]`, "${a}\n%{\\\"")
	f.Add(`a.b[1]`, "$${é")
	f.Fuzz(func(t *testing.T, typed, key string) {
		if target, err := tfstate.ParseTarget(typed); err == nil && !tfstate.IsAddress(target.String()) {
			t.Errorf("%q was read as %q, which is no address", typed, target)
		}
		if !utf8.ValidString(key) || !norm.NFC.IsNormalString(key) { // as every string of Terraform's is
			return
		}
		a := tfstate.Address{ResourceAddress: tfstate.ResourceAddress{Type: "a", Name: "b"}, Key: tfstate.Key("[" + tfstate.Quote(key) + "]")}
		if strings.ContainsFunc(a.String(), unicode.IsControl) {
			t.Errorf("%q holds a control character", a)
		}
		target, err := tfstate.ParseTarget(a.String())
		if err != nil || !target.Contains(a) || !target.Touches(a.ResourceAddress) {
			t.Errorf("%s was read as %s (%v)", a, target, err)
		}
	})
}

// A lock that is accepted is JSON, has short labels, and can be written again.
func FuzzLockInfo(f *testing.F) {
	f.Add([]byte(`{"ID":"a-1","Operation":"OperationTypeApply","Who":"ci@runner","Version":"1.15.5","Created":"2027-01-02T10:00:00.5+01:00"}`))
	f.Add([]byte("\xef\xbb\xbf{\"ID\":\"\\ud800x\",\"Created\":\"9999-12-31T23:59:59+24:00\"}\r\n"))
	f.Add([]byte(`[{"ID":1}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		info, ok := tfstate.ParseLockInfo(data)
		if !ok {
			if info != (tfstate.LockInfo{}) {
				t.Errorf("a malformed lock gives %+v", info)
			}
			return
		}
		if labels := info.ID + info.Operation + info.Who + info.Version; !json.Valid(tfstate.UTF8(data)) || !utf8.ValidString(labels) || len(labels) > 4*128 {
			t.Errorf("accepted as %+v", info)
		}
		if again, _ := tfstate.ParseLockInfo(info.JSON()); again != info {
			t.Errorf("%+v came back as %+v", info, again)
		}
	})
}
