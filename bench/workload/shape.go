package workload

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha512"
	"slices"
)

// Shape is how a history departs from the typical one.
type Shape int

// The shapes.
const (
	Typical     Shape = iota
	OneResource       // all instances are of one resource, and one changes at a time
	BigString         // one attribute has 20 MB, of which the end changes
	Churn             // every instance changes in every serial
	Encrypted         // by OpenTofu, under Passphrase, with a new salt each time
)

// Passphrase opens the Encrypted shape.
const Passphrase = "only for benchmarks"

// stack returns the first state of a history, and what moves it on by a serial.
func (s Spec) stack(d *dice) (st *stack, next func()) {
	switch s.Shape {
	case OneResource:
		st = newStack(d, 0)
		keys := make([]any, s.Instances)
		for i := range keys {
			keys[i] = i
		}
		st.create(keys)
		return st, func() {
			st.serial++
			st.change(1, func(r *resource) { st.update(&resource{kind: r.kind, instances: []instance{pick(d, r.instances...)}}) })
		}
	case BigString:
		st = newStack(d, s.Instances)
		holder, text := st.newResource(data, policyDocument, []any{nil}), make([]byte, 0, 21e6)
		for len(text) < 20e6 {
			text = append(text, "host "+d.service()+"-"+d.hex(12)+" { port = 443; }\n"...)
		}
		st.sources, holder.instances[0].attributes["content"] = append(st.sources, holder), string(text)
		return st, func() {
			st.apply()
			holder.rendered, holder.instances[0].attributes["content"] = nil, string(text)+d.hex(8)
		}
	case Churn:
		st = newStack(d, s.Instances)
		return st, func() {
			st.serial++
			st.change(len(st.resources), st.retag)
		}
	default:
		st = newStack(d, s.Instances)
		return st, st.apply
	}
}

// encrypt wraps a state as OpenTofu's pbkdf2 key provider does by default.
func (s *stack) encrypt(state []byte) []byte {
	const iterations, keyLength = 600_000, 32
	salt, nonce := []byte(s.dice.hex(32)), []byte(s.dice.hex(12))
	aead := must(cipher.NewGCM(must(aes.NewCipher(must(pbkdf2.Key(sha512.New, Passphrase, salt, iterations, keyLength))))))
	return encode(object{
		"serial": s.serial, "lineage": s.lineage, "encryption_version": "v0",
		"meta":           object{"key_provider.pbkdf2.main": encode(object{"salt": salt, "iterations": iterations, "hash_function": "sha512", "key_length": keyLength})},
		"encrypted_data": aead.Seal(slices.Clone(nonce), nonce, state, nil),
	})
}
