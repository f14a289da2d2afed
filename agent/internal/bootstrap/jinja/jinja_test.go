package jinja

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

var scope = Scope{
	Strings: map[string]string{"host": "W0.dc1.example", "short": "w0", "ip": "192.0.2.7", "empty": ""},
	Scopes:  map[string]Scope{"ds": {Scopes: map[string]Scope{"meta_data": {Strings: map[string]string{"rack": "r4", "a-b": "c"}}}}},
}

// These give the same in Python's jinja2, with cloud-init's settings.
var likePython = map[string]string{
	"{{ ip.split('.') | reverse | join('.') }} {{ [1, 3, 2] | reverse | join }} {{ short | reverse }} {{ host | wordcount }}":                      "7.2.0.192 231 0w 3",
	"{{ ip.rsplit('.', 1)[0] }} {{ ip.split('.', 1) }} {{ ip.rsplit('.', 9) | length }} {{ 'a  b'.split() }}":                                      "192.0.2 ['192', '0.2.7'] 4 ['a', 'b']",
	"{{ ip.replace('.', '-') }} {{ ip.replace('.', '', 1) }} {{ zone | default(none) is none }}":                                                   "192-0-2-7 1920.2.7 True",
	"{{ '%s:%s %5.1f%% %x' | format(ip, 6443, 2, 255) }} {{ '{}-{}'.format(short, 1) }}":                                                           "192.0.2.7:6443   2.0% ff w0-1",
	"{{ host.lower().strip('we') }} {{ '-'.join(ip.split('.')[:2]) }} {{ short.zfill(3) }} {{ host.partition('.')[2] }}":                           "0.dc1.exampl 192-0 0w0 dc1.example",
	"{{ host.endswith('le') }} {{ host.find('.') }} {{ host.count('.') }} {{ host[:2] }}{{ host[-2:] }} {{ ' a '.lstrip() }}{{ ' a '.rstrip() }}.": "True 2 2 W0le a  a.",
	"{{ ip.split('.') | last | int * 2 }} {{ 'a\\nb' | indent(2) }} {{ short | tojson }} {{ ' a ' | trim }} {{ host | truncate(30) }}":             "14 a\n  b \"w0\" a W0.dc1.example",
	"{{ host | lower }} {{ host | upper | replace('.', '-') }}\n":                                                                                  "w0.dc1.example W0-DC1-EXAMPLE\n",
	"{{ host.split('.')[0] }} {{ host.split('.')[-1] }} {{ short.split('.')[-1] }}":                                                                "W0 example w0",
	"{{ ip.split('.')[:3] | join('.') }}.{{ ip.split('.')[3] | int + 100 }}":                                                                       "192.0.2.107",
	`{{ ds.meta_data["a-b"] }} {{ ds['meta_data'].rack ~ '/' ~ short }}`:                                                                           "c r4/w0",
	"{{ ds.meta_data.zone | default('z') }} {{ empty | default('e', true) }}":                                                                      "z e",
	"{{ ds.meta_data.get('zone', 'z') }} {{ 'rack' in ds.meta_data }}":                                                                             "z True",
	"{{ nothing | default(short) | upper }}":                                                                                                       "W0",
	"a:\n{% if ds.meta_data.rack == 'r4' %}\n- b\n{% else %}\n- c\n{% endif %}\nd:\n":                                                              "a:\n- b\nd:\n",
	"{% if ds.meta_data.zone is defined %}{{ ds.meta_data.zone }}{% endif %}.":                                                                     ".",
	"{% if nothing is not defined and short.startswith('w') %}y{% endif %}":                                                                        "y",
	"{% if nothing is undefined %}y{% elif short %}n{% endif %}":                                                                                   "y",
	"{% for n in range(1, 3) %}\n- {{ n }}/{{ loop.length }}\n{% endfor %}\n":                                                                      "- 1/2\n- 2/2\n",
	"{% set all = [] %}{% do all.append(short) %}{{ all | join(',') }}":                                                                            "w0",
	"{{ 'a' if empty else 'b' }}":                                                         "b",
	"a  {%- if short -%}  b  {%- endif %}\n{# note #}\nc":                                 "abc",
	"{% raw %}{{ .Id }} ${#a} {% if %}{% endraw %} {{ '{{' }}{% raw %}{% endraw %}.":      "{{ .Id }} ${#a} {% if %} {{.",
	"a\n{% raw %}\n{{ b }}\n{% endraw %}\nc\n":                                            "a\n\n{{ b }}\nc\n",
	`{{ '%s-%02d' | format(short, 7) }} {{ 7 // 2 }} {{ 7 % 4 }} {{ [-1] | first }}`:      "w0-07 3 3 -1",
	"{{ ['a', 'b'] | map('upper') | reject('equalto', 'A') | join }}":                     "B",
	"{% macro pair(a) %}{{ a }}={{ a | length }}{% endmacro %}{{ pair(short) }} é\t\\n\n": "w0=2 é\t\\n\n",
}

func TestTemplatesMeanWhatTheyDoInCloudInit(t *testing.T) {
	for text, want := range likePython {
		if got, err := render(text, scope); got != want || err != nil {
			t.Errorf("%q gives %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestALineThatEndsInRawTextStaysALine(t *testing.T) {
	if got, err := Render(t.Context(), []byte("a={% raw %}{{.A}}{% endraw %}\nb=2\n"), scope); string(got) != "a={{.A}}\nb=2\n" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAFaultIsRefusedWithItsLineAndNoSecret(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte("s3cret"), 0o600); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]string{
		"{{ ds.meta_data.zone }}":                      "ds.meta_data.zone is not known",
		"{{ ds.meta_data['zo-ne'] | lower }}":          "ds.meta_data.zo-ne is not known",
		"{{ zone.split('s3cret')[0] }}":                "variable zone is not known",
		"{{ short ~ zone }}":                           "variable zone is not known",
		"{{ [short, zone] | join('s3cret') }}":         "variable zone is not known",
		"{{ [zone] | length }}":                        "variable zone is not known",
		"{{ short | replace('w', zone) }}":             "variable zone is not known",
		"{% if ds.meta_data.zone %}a{% endif %}":       "ds.meta_data.zone is not known",
		"{% if zone == 's3cret' %}a{% endif %}":        "variable zone is not known",
		"{% if short in [zone] %}a{% endif %}":         "variable zone is not known",
		"{% if zone in ['a'] %}a{% endif %}":           "variable zone is not known",
		"{% for a in zone %}{% endfor %}":              "variable zone is not known",
		"{% set a = zone %}":                           "variable zone is not known",
		"{{ short | b64encode }}":                      "no jinja filter b64encode",
		"{{ short | nosuch | default('a') }}":          "no jinja filter nosuch",
		"{{ short.nosuch() }}":                         "no jinja method nosuch",
		"{{ '%02d' | format(short) }}":                 "cannot be evaluated",
		"{% if ds.meta_data.rack > 20 %}{% endif %}":   "'| int'",
		"{{ ds.meta_data.local-hostname }}":            "underscore",
		"{{ 5 < 3 < 9 }}":                              "chained",
		"{% if short = 'a' %}{% endif %}":              "not valid jinja",
		"{{ '%02d' % 7 }}":                             "format(VALUE)",
		"{{ short.nosuch() | default('a') }}":          "no jinja method nosuch",
		"{% if short is nosuch %}{% endif %}":          "no jinja test nosuch",
		"crictl inspect --template '{{.s3cret.id}}' a": "not valid jinja",
		"echo ${#s3cret}":                              "not valid jinja",
		"{{ short s3cret }}":                           "not valid jinja",
		"{{ 's3cret }}":                                "not valid jinja",
		"{{ short":                                     "not valid jinja",
		"{% if short %}":                               "not valid jinja",
		"{% endif %}":                                  "not valid jinja",
		"{% raw %}":                                    "not valid jinja",
		"{% include '" + file + "' %}":                 "can read no file",
		"{% include '" + file + "' ignore missing %}":  "can read no file",
		"{% import '" + file + "' as a %}":             "can read no file",
		"{% extends '" + file + "' %}":                 "can read no file",
	} {
		got, err := render("a: s3cret (Line: 9) at line 9: \nb: {{ short }}\n"+line+"\nc: d\ne: f\n", scope)
		if err == nil || err.Line != 3 || !strings.Contains(err.Cause, want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gives %q, %v; want line 3 and %q", line, got, err, want)
		}
	}
}

func TestATemplateHasLimits(t *testing.T) {
	for text, want := range map[string]string{
		"{% for a in range(9999) %}{{ 'a' * 9999 }}{% endfor %}":                                   "over 8 MiB",
		"{{ ('a' * 9999999999) | length }}":                                                        "needs over",
		"{% macro a() %}{{ a() }}{% endmacro %}{{ a() }}":                                          "needs over",
		"{% for a in range(999999) %}{% for b in range(999999) %}{% endfor %}{% endfor %}":         "needs over",
		"{{ " + strings.Repeat("(", 500_000) + "1" + strings.Repeat(")", 500_000) + " | nosuch }}": "",
		"{{ 1 % 0 }}":     "cannot be evaluated",
		"{{ [zone] }}":    "cannot be evaluated",
		"{{ short }}\xff": "not UTF-8",
	} {
		_, err := Render(t.Context(), []byte(text), scope)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", text, err, want)
		}
	}
}
