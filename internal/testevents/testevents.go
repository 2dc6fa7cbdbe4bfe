// Package testevents makes up ordinary events, and values for each built-in rule to find among them.
// The values are assembled from random characters at run time, so that no file holds one.
package testevents

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
)

const (
	digits  = "0123456789"
	hexa    = digits + "abcdef"
	upper   = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	letters = upper + "abcdefghijklmnopqrstuvwxyz"
	alnum   = letters + digits
)

// Source makes the same values for the same seed.
type Source struct{ r *rand.Rand }

// New returns a source.
func New(seed uint64) Source { return Source{rand.New(rand.NewPCG(seed, 20))} }

func (s Source) text(alphabet string, size int) string {
	b := make([]byte, size)
	for i := range b {
		b[i] = alphabet[s.r.IntN(len(alphabet))]
	}
	return string(b)
}

// Leak is a text in which one rule finds Value.
type Leak struct{ Rule, Before, Value, After string }

func (l Leak) String() string { return l.Before + l.Value + l.After }

// Leaks returns at least one for each rule.
func (s Source) Leaks() []Leak {
	t := s.text
	url := func(size int) string { return t(alnum+"-_", size) }
	base := func(size int) string { return "aB" + t(alnum+"+/", size-2) }
	armour := func(edge string) string { return "-----" + edge + " RSA PRIVATE" + " KEY-----" }
	claims := func(json string) string { return base64.RawURLEncoding.EncodeToString([]byte(json)) }
	jwt := func() string {
		return claims(`{"alg":"HS256","typ":"JWT"}`) + "." + claims(`{"sub":"`+t(alnum, 9)+`"}`) + "." + url(43)
	}
	card := s.Card()
	return []Leak{
		{Rule: "aws-key", Value: "AK" + "IA" + t(upper+"234567", 16)},
		{Rule: "aws-secret-key", Before: "aws_secret_access_key = ", Value: base(40)},
		{Rule: "azure-key", Before: "AccountName=shop;AccountKey=", Value: base(86) + "==", After: ";EndpointSuffix=core.windows.net"},
		{Rule: "azure-key", Before: "accountKey = ", Value: base(86) + "=="},
		{Rule: "azure-key", Before: "SharedAccessKeyName=send;sharedaccesskey=", Value: base(43) + "="},
		{Rule: "google-api-key", Value: "AI" + "za" + url(35)},
		{Rule: "google-oauth", Value: "GOCSPX-" + url(28)},
		{Rule: "google-oauth", Value: "ya29." + url(120)},
		{Rule: "digitalocean-token", Value: "dop_v1_" + t(hexa, 64)},
		{Rule: "confluent-secret", Value: "cflt" + base(60)},
		{Rule: "databricks-token", Value: "dapi" + t(hexa, 32)},
		{Rule: "vault-token", Value: "hvs." + url(90)},
		{Rule: "github-token", Value: "ghp_" + t(alnum, 36)},
		{Rule: "github-token", Value: "github_pat_" + t(alnum, 22) + "_" + t(alnum, 59)},
		{Rule: "github-token", Value: "ghs_" + t(digits, 6) + "_" + jwt()},
		{Rule: "gitlab-token", Value: "glpat-" + url(20)},
		{Rule: "gitlab-token", Value: "glagent-" + url(50) + ".01." + t(hexa, 9)},
		{Rule: "gitlab-token", Value: "glcbt-" + jwt()},
		{Rule: "gitlab-token", Value: "glsoat-" + url(20)},
		{Rule: "gitlab-token", Value: "gldt-" + url(20)},
		{Rule: "atlassian-token", Value: "ATATT3" + url(177) + "=" + t(upper, 8)},
		{Rule: "npm-token", Value: "npm_" + t(alnum, 36)},
		{Rule: "npm-token", Value: "npm_" + t(alnum, 48)},
		{Rule: "npm-token", Value: "npms_" + t(alnum, 40)},
		{Rule: "pypi-token", Value: "pypi-" + "AgE" + url(150)},
		{Rule: "docker-token", Value: "dckr_pat_" + url(27)},
		{Rule: "stripe-key", Value: "sk_" + "live_" + t(alnum, 99)},
		{Rule: "square-token", Value: "sq0atp-" + url(22)},
		{Rule: "square-token", Before: "SQUARE_ACCESS_TOKEN=", Value: "EAAA" + url(60)},
		{Rule: "shopify-token", Value: "shpua_" + t(hexa, 32)},
		{Rule: "slack-token", Value: "xoxb-" + t(digits, 12) + "-" + t(digits, 13) + "-" + t(alnum, 24)},
		{Rule: "slack-webhook", Before: "https://hooks.slack.com/services/T" + t(upper, 8) + "/B" + t(upper, 10) + "/", Value: t(alnum, 24)},
		{Rule: "slack-webhook", Before: "https://hooks.slack.com/triggers/E" + t(upper, 10) + "/" + t(digits, 13) + "/", Value: t(hexa, 32)},
		{Rule: "discord-webhook", Before: "https://discord.com/api/webhooks/1" + t(digits, 18) + "/", Value: url(68)},
		{Rule: "sendgrid-key", Value: "SG." + url(22) + "." + url(43)},
		{Rule: "twilio-token", Before: "TWILIO_AUTH_TOKEN=", Value: t(hexa, 32)},
		{Rule: "twilio-token", Before: "TWILIO_API_SECRET=", Value: t(alnum, 32)},
		{Rule: "datadog-key", Before: "DD-API-KEY: ", Value: t(hexa, 32)},
		{Rule: "datadog-key", Value: "ddapp_" + t(alnum, 34)},
		{Rule: "openai-key", Value: "sk-proj-" + url(156)},
		{Rule: "anthropic-key", Value: "sk-ant-" + "api03-" + url(95)},
		{Rule: "huggingface-token", Value: "hf_" + t(letters, 34)},
		{Rule: "private-key", Before: armour("BEGIN") + "\n", Value: base(64) + "\n" + base(64) + "\n" + base(20), After: "\n" + armour("END")},
		{Rule: "jwt", Value: jwt()},
		{Rule: "url-password", Before: "postgres://shop:", Value: t(alnum, 14), After: "@db.example.com:5432/shop"},
		{Rule: "jaas-password", Before: `PlainLoginModule required username="shop" password="`, Value: t(alnum, 14), After: `";`},
		{Rule: "card", Value: card},
		{Rule: "card", Value: card[:4] + " " + card[4:8] + " " + card[8:12] + " " + card[12:]},
		{Rule: "iban", Value: s.iban()},
		{Rule: "email", Value: strings.ToLower(t(letters, 5)+"."+t(letters, 7)) + "@example.com"},
	}
}

// Card returns 16 digits that start with a 4 and pass the Luhn check.
func (s Source) Card() string {
	body := "4" + s.text(digits, 14)
	sum := 0
	for i, c := range body {
		if i%2 == 0 {
			sum += int("0246813579"[c-'0'] - '0')
		} else {
			sum += int(c - '0')
		}
	}
	return body + fmt.Sprint((10-sum%10)%10)
}

func (s Source) iban() string {
	account := s.text(digits, 18)
	n, _ := new(big.Int).SetString(account+"131400", 10) // D, E and two zeros
	return fmt.Sprintf("DE%02d%s", 98-n.Mod(n, big.NewInt(97)).Int64(), account)
}

// Number returns 16 digits that start with a 4, so that one in ten passes for a card.
func (s Source) Number() string { return "4" + s.text(digits, 15) }

func (s Source) uuid() string {
	return s.text(hexa, 8) + "-" + s.text(hexa, 4) + "-4" + s.text(hexa, 3) + "-a" + s.text(hexa, 3) + "-" + s.text(hexa, 12)
}

// Event returns about 500 bytes of JSON in which only the note can hold anything to find.
func (s Source) Event(note string) []byte {
	return fmt.Appendf(nil, `{"idempotency_key":%q,"order_number":%s,"tracking_no":%q,"session":%q,"sha256":%q,"commit":%q,"created":%d,`+
		`"time":"2026-03-01T14:30:%02d.%06d+01:00","lat":%.16f,"score":%.16f,"url":"https://shop.example.com/p/%s?ref=mail",`+
		`"status":"active","sku":%q,"note":%q}`,
		s.uuid(), s.text(digits[1:], 16), s.text(digits, 16), s.text(alnum+"-_", 32), s.text(hexa, 64), s.text(hexa, 40), 1_772_000_000_000_000+s.r.Int64N(1e13),
		s.r.IntN(60), s.r.IntN(1e6), 90*s.r.Float64(), s.r.Float64(), s.text(digits, 7), s.text(upper+digits, 12), note)
}
