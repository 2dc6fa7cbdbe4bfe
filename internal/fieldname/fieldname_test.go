package fieldname

import "testing"

func TestShownPathHidesTheParentsThatAreData(t *testing.T) {
	for path, want := range map[string]string{
		"after.line2.mail":                 "after.line2.mail",
		"users.*.`first.name`":             "users.*.`first.name`",
		"by_mail.`anna@x.test`.mail":       "by_mail.*.mail",
		"by_mail.`a``.b`.mail":             "by_mail.*.mail",
		"tokens.sk_live_4eC39HqLyjWD.name": "tokens.*.name",
		"":                                 "",
	} {
		if got := ShownPath(path); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}
