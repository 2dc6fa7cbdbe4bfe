package planted

// Cases in which a secret has leaked, and redact is to mask it.

import (
	"fmt"
	"slices"
)

const (
	secretPrefix = "sk_live_"
	// regexSigns are those that secretRegex admits. JSON, percent-encoding or both escape them.
	regexSigns  = "/&+@"
	secretRegex = secretPrefix + `[A-Za-z0-9/&+@]{24}`
)

func (c *Case) plantSecret() {
	c.chooseFormat(append([]string{plainText}, formatsWithFields...)...)
	isRegex := c.selectSecret()
	c.chooseLayers(isRegex)

	part := pick(c.random, "key", "header", "value", "value", "value", "value")
	at := pick(c.random, topLevel, nested, inList, inString)
	inField := part == "value" && c.format.name != plainText
	inBytes := inField && c.format.binary() && at.name != inString.name && (c.layers.binary() || c.oneIn(4))
	if inField && !inBytes && c.layers.binary() {
		c.layers = append(c.layers, base64Layer(c.random))
	}
	for _, name := range c.layers.names() {
		if !slices.Contains(c.Traits, "secret in "+name) {
			c.Traits = append(c.Traits, "secret in "+name)
		}
	}
	spot := part
	if inField {
		spot = c.format.root() + "." + at.path + "detail"
		c.Traits = append(c.Traits, at.name)
	} else {
		c.Traits = append(c.Traits, "whole "+part)
	}
	if part == "key" {
		c.RewriteArgs = []string{"--allow-key-change"}
	}
	if part == "value" && !c.format.usesRegistry() && c.oneIn(3) {
		c.compressValues()
	}

	for offset, rank := range c.choosePlanted(1 + c.random.IntN(3)) {
		r := record{key: fmt.Appendf(nil, "event-%d", offset), header: []byte(c.word(alphanumerics, 8))}
		content := "pk_test_" + c.word(alphanumerics+regexSigns, 24)
		if rank >= 0 {
			content = c.value
			r.spots = []string{spot}
		}
		encoded := c.layers.wrap([]byte(content))
		var detail any = "none"
		switch {
		case part == "key":
			r.key = encoded
		case part == "header":
			r.header = encoded
		case inBytes:
			detail = encoded
		default:
			detail = string(encoded)
		}
		switch {
		case c.format.name != plainText:
			members := at.wrap(object{{name: "level", value: "error"}, {name: "detail", value: detail}})
			r.value = c.format.encode(c.document(offset, members), pick[uint32](c.random, 1, 2))
		case part == "value":
			r.value = encoded
		default:
			r.value = []byte(c.sentence())
		}
		r.value = c.valueLayers.wrap(r.value)
		c.records = append(c.records, r)
	}
}

// selectSecret invents the secret, and the flags that name it.
func (c *Case) selectSecret() (isRegex bool) {
	invent := func(signs string) string {
		return secretPrefix + c.word(alphanumerics+signs+signs+signs, 23) + c.word(alphanumerics, 1)
	}
	var line string
	switch c.random.IntN(8) {
	case 0, 1:
		c.Kind = "right: --regex"
		c.Mendable = true
		c.value = invent(regexSigns)
		c.Args = append(c.Args, "--regex", secretRegex)
		return true
	case 2, 3:
		c.Kind = "wrong: a list's line has more than the secret"
		c.value = invent(pick(c.random, "", "-_", "/+"))
		line = fmt.Sprintf(pick(c.random, "Authorization: Bearer %s", "%s  # prod", "17,%s", "api key: %s", "%s\tbilling"), c.value)
	default:
		c.Kind = "right: --secret-file"
		c.Mendable = true
		c.value = invent(pick(c.random, "", regexSigns, regexSigns+`"\é<%`))
		line = c.value
	}
	// A listed secret that never leaked is no fault.
	c.files[listFile] = pick(c.random, "", "ghp_"+c.word(alphanumerics, 30)+"\n") + line + pick(c.random, "", "\n", "\r\n")
	c.Args = append(c.Args, "--secret-file", listFile)
	return false
}

// chooseLayers picks the encodings around the secret. Hex and UTF-16 are promised only for a listed secret.
func (c *Case) chooseLayers(isRegex bool) {
	if !c.oneIn(4) {
		c.layers = append(c.layers, surroundingText(c.random))
	}
	if !isRegex && c.oneIn(4) {
		c.layers = append(c.layers, pick(c.random, hexLayer, utf16Layer)(c.random))
	}
	for range pick(c.random, 0, 0, 1, 1, 2, 2, 3) {
		if c.layers.binary() {
			c.layers = append(c.layers, base64Layer(c.random))
			continue
		}
		c.layers = append(c.layers, pick(c.random, jsonLayer, percentLayer, base64Layer)(c.random))
		if c.oneIn(3) {
			c.layers = append(c.layers, surroundingText(c.random))
		}
	}
	if c.oneIn(8) {
		c.layers = append(c.layers, compressionLayer(c.random))
	}
}
