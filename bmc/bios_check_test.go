package bmc

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
)

const testRegistry = `{"RegistryEntries": {"Attributes": [
	{"AttributeName": "Profile", "Type": "Enumeration", "Value": [{"ValueName": "Fast"}, {"ValueName": "Custom"}]},
	{"AttributeName": "CStates", "Type": "Enumeration", "ReadOnly": true, "Value": [{"ValueName": "On"}, {"ValueName": "Off"}]},
	{"AttributeName": "Delay", "Type": "Integer", "LowerBound": 10, "UpperBound": 60, "ScalarIncrement": 5},
	{"AttributeName": "Tag", "Type": "String", "MaxLength": 4, "MinLength": null, "ValueExpression": "^[a-z0-9]*$"},
	{"AttributeName": "Model", "Type": "String", "Immutable": true},
	{"AttributeName": "Unlock", "Type": "Password"}],
	"Dependencies": [{"Dependency": {"MapToAttribute": "CStates", "MapToProperty": "ReadOnly", "MapToValue": true,
		"MapFrom": [{"MapFromAttribute": "Profile", "MapFromCondition": "NEQ", "MapFromValue": "Custom"}]}}]}}`

func testBIOS(t *testing.T) (rules registry, current Attributes) {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, written := w.Write([]byte(testRegistry))
	closed := w.Close()
	rules, err := parseRegistry("/registry", packed.Bytes())
	if err := errors.Join(written, closed, err, json.Unmarshal([]byte(`{"Profile": "F\u0061st", "CStates": "Off", "Delay": 10, "Tag": "", "Model": "R1",
		"Unlock": null, "SetupPassword": null, "Console": false, "Sriov": "Disabled", "Count": 1}`), &current)); err != nil {
		t.Fatal(err)
	}
	return rules, current
}

func TestBIOSValuesAreTypedAndChecked(t *testing.T) {
	rules, current := testBIOS(t)
	for given, want := range map[string]string{
		"Profile=Fast Model=R1 CStates=false": "",
		"Profile=custom":                      `Profile="Custom"`,
		"Profile=Custom CStates=true":         `CStates="On" Profile="Custom"`,
		"Delay=+15 Tag=0012":                  `Delay=15 Tag="0012"`,
		"Console=True Sriov=true Count=-3":    `Console=true Count=-3 Sriov="Enabled"`,

		"Profile=hunter2":       "Profile takes one of Fast, Custom",
		"CStates=On":            "CStates is read-only",
		"Delay=65":              "Delay takes a whole number from 10 up to 60",
		"Delay=12":              "Delay goes from 10 in steps of 5",
		"Count=1.5 Model=R2":    "Count takes a whole number; Model is read-only",
		"Console=hunter2":       "Console takes true or false",
		"Tag=hunter2":           "Tag takes a number of UTF-8 characters up to 4",
		"Tag=A":                 "Tag must match ^[a-z0-9]*$",
		"Unlock=hunter2":        "Unlock is a password; set it in the BMC's own interface",
		"SetupPassword=hunter2": "SetupPassword is a password; set it in the BMC's own interface",
		"Delay=15 profil=Fast":  "profil is unknown (did you mean Profile?)",
		"Frobnicate=hunter2":    "Frobnicate is unknown ('hostlease-agent bios get' lists the names)",
	} {
		wanted := map[string]string{}
		for pair := range strings.FieldsSeq(given) {
			name, value, _ := strings.Cut(pair, "=")
			wanted[name] = value
		}
		var got []string
		differences, err := rules.compare(current, nil, wanted)
		for _, d := range differences {
			got = append(got, d.Name+"="+string(d.Wanted))
		}
		if err != nil {
			got = append(got, strings.TrimPrefix(err.Error(), ErrBadSetting.Error()+": "))
		}
		if got := strings.Join(got, " "); got != want {
			t.Errorf("%s: got %s, want %s", given, got, want)
		}
	}
}

// Or a host would be rebooted for a value that can never be seen to hold.
func TestWhatIsStagedHoldsOnceItIsApplied(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pieces := []string{"", "true", "false", "On", "custom", "1", "5", "0", "+", "-", `"`, `\`, "<", "é", "\xff", "\n", "null", " "}
	names := []string{"Profile", "CStates", "Delay", "Tag", "Console", "Sriov", "Count"}
	served, current := testBIOS(t)
	for i := range 5000 {
		rules, name := []registry{{}, served}[i%2], names[random.IntN(len(names))]
		wanted := map[string]string{name: pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))]}
		differences, _ := rules.compare(current, nil, wanted)
		for _, d := range differences {
			var applied Attributes
			sent, err := json.Marshal(Attributes{name: d.Wanted})
			err = errors.Join(err, json.Unmarshal(sent, &applied))
			if left, refusal := rules.compare(applied, nil, wanted); err != nil || refusal != nil || len(left) > 0 {
				t.Fatalf("%q was sent as %s, and leaves %v: %v, %v", wanted, sent, left, err, refusal)
			}
		}
	}
}

func TestNoPasswordOrHashIsShown(t *testing.T) {
	for name, hidden := range map[string]bool{
		"AdminPassword": true, "SHA256SetupPassword": true, "SHA256SetupPasswordSalt": true, "Password_0250": true, "Password#0250": true, "CHAPSecret_1": true,
		"PasswordStatus": false, "PasswordCheck_0119": false,
	} {
		if got := withoutPasswords(Attributes{name: textValue("19D2")})[name].String(); (got == "***") != hidden {
			t.Errorf("%s is shown as %s", name, got)
		}
	}
}
