package workload_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"testing"

	"github.com/tfblackbox/tfblackbox/bench/workload"
)

type state struct {
	Serial    int
	Lineage   string
	Resources []struct {
		Mode      string
		Instances []json.RawMessage
	}
}

func parse(t *testing.T, file []byte) (s state) {
	t.Helper()
	if err := json.Unmarshal(file, &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSeedDecidesTheHistory(t *testing.T) {
	history := func(seed uint64) [][]byte { return slices.Collect(workload.Small.History(seed)) }
	if !slices.EqualFunc(history(1), history(1), bytes.Equal) {
		t.Error("one seed gave two histories")
	}
	if bytes.Equal(history(1)[0], history(2)[0]) {
		t.Error("two seeds gave one state")
	}
}

func TestEverySerialChangesResourcesAndIsFormattedAsWritten(t *testing.T) {
	for _, compact := range []bool{false, true} {
		spec := workload.Spec{Instances: 2, Serials: 100, Compact: compact}
		var serial int
		var previous []byte
		for file := range spec.History(1) {
			serial++
			if got := parse(t, file).Serial; got != serial {
				t.Fatalf("state %d has serial %d", serial, got)
			}
			if !bytes.Equal(file, reformat(t, file, compact)) {
				t.Fatalf("serial %d is not formatted uniformly (compact: %t)", serial, compact)
			}
			_, resources, _ := bytes.Cut(file, []byte(`"resources"`))
			if bytes.Equal(resources, previous) {
				t.Fatalf("serial %d changes nothing", serial)
			}
			previous = resources
		}
		if serial != spec.Serials {
			t.Errorf("got %d states, want %d", serial, spec.Serials)
		}
	}
}

func reformat(t *testing.T, file []byte, compact bool) []byte {
	t.Helper()
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	if !compact {
		encoder.SetIndent("", "  ")
	}
	if err := encoder.Encode(json.RawMessage(file)); err != nil {
		t.Fatal(err)
	}
	return encoded.Bytes()
}

func TestFleetStatesAreUnrelatedAndOfTheStatedSize(t *testing.T) {
	const states = 20
	lineages := map[string]bool{}
	var size int
	for path, file := range workload.Small.Fleet(1, states) {
		s := parse(t, file)
		lineages[s.Lineage] = true
		size += len(file)
		var instances int
		for _, r := range s.Resources {
			if r.Mode == "managed" {
				instances += len(r.Instances)
			}
		}
		if instances != workload.Small.Instances {
			t.Errorf("%s has %d instances, want %d", path, instances, workload.Small.Instances)
		}
	}
	if len(lineages) != states {
		t.Errorf("got %d lineages, want %d", len(lineages), states)
	}
	if each := size / states / workload.Small.Instances; each < 2000 || each > 2500 {
		t.Errorf("an instance takes %d bytes, want about 2,200", each)
	}
}
