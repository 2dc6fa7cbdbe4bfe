package match

import (
	"math/rand/v2"
	"regexp"
	"regexp/syntax"
	"slices"
	"testing"
)

func TestARegexIsFoundInFormsAndBesideWeakAlternatives(t *testing.T) {
	const key = "AKIAABCDEFGHIJKLMNOP"
	for _, c := range []struct{ regex, text, masked string }{
		{`Bearer [a-z0-9]{12}`, "auth=Bearer+abcdef123456&n=1", "auth=*******************&n=1"},
		{`\d{4}(\s\d{4}){3}`, "card=4111+1111+1111+1111&x=%2F", "card=*******************&x=%2F"},
		{`Anna Müller`, "name=Anna+M%C3%BCller", "name=****************"},
		{`Bearer \w{12}`, b64("auth=Bearer+abcdef123456"), b64("auth=*******************")},
		{`AKIA[A-Z0-9]{16}|\w+@\w+`, b64(key), b64("********************")},
		{`(?i)\b(\w+@\w+|(aws:)?akia[a-z0-9]{16})\b`, b64(key), b64("********************")},
		{`(sk_live_|\w@)\w+`, b64("A:sk_live_4E"), b64("A:**********")},
	} {
		m := compile(t, nil, c.regex)
		text := []byte(c.text)
		if !m.Match(text) || !m.Mask(text, '*') || string(text) != c.masked {
			t.Errorf("%s in %s: got %s, want %s", c.regex, c.text, text, c.masked)
		}
	}
	if compile(t, nil, `AKIA[A-Z0-9]{16}|\w+@\w+`).Match([]byte(b64("\xff\xfeA@B:CDEFGHIJKLMNOPQRS"))) {
		t.Error("the weak alternative counts on the strength of the other")
	}
}

func TestVariantsTogetherMatchWhatTheRegexDoes(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 2))
	split := 0
	for range 1_000 {
		re, err := regexp.Compile(randomRegex(r, 3))
		if err != nil {
			continue
		}
		tree, _ := syntax.Parse(re.String(), syntax.Perl)
		var variants []*regexp.Regexp
		for _, variant := range variantsOf(tree) {
			variants = append(variants, regexp.MustCompile(variant.String()))
		}
		split += min(1, len(variants)-1)
		for range 10 {
			text := randomText(r, "abks1@ \n.", r.IntN(8))
			if slices.ContainsFunc(variants, func(v *regexp.Regexp) bool { return v.MatchString(text) }) != re.MatchString(text) {
				t.Fatalf("%s and its variants %s differ on %q", re, variants, text)
			}
		}
	}
	if split < 100 {
		t.Errorf("only %d regexes had variants", split)
	}
}
