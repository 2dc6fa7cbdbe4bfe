package match

// The built-in rules. Each follows a format that its vendor or a standard documents.

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Rule is a built-in way to find what nobody has a list of.
type Rule struct {
	Name string `json:"name"`
	// Group is "secrets" or "personal".
	Group   string `json:"group"`
	Summary string `json:"summary"`
}

const (
	secretsGroup  = "secrets"
	personalGroup = "personal"

	awsKeyRule    = "aws-key"
	awsSecretRule = "aws-secret-key"

	// These rules make their own passes over a text.
	cardRule  = "card"
	ibanRule  = "iban"
	emailRule = "email"
)

type rule struct {
	Rule
	// tokens are regexes for whole tokens. If one has a group, only that is the secret.
	tokens []string
	// anchors are regexes of a fixed length. At each of their matches, find is asked.
	anchors []string
	find    func(t *subject, at int) (hit, bool)
	// findAll stands for find where an anchor may have several hits.
	findAll func(t *subject, at int) []hit
	// A rule with a label finds value only under a name that has that label.
	label label
	value string
}

func secret(name, summary string) Rule   { return Rule{name, secretsGroup, summary} }
func personal(name, summary string) Rule { return Rule{name, personalGroup, summary} }

func token(name, summary string, tokens ...string) *rule {
	return &rule{Rule: secret(name, summary), tokens: tokens}
}

const (
	alnum   = `[A-Za-z0-9]`
	urlSafe = `[A-Za-z0-9_-]`
	hexa    = `[0-9a-f]`
	awsID   = `A[KS]IA[A-Z0-9]{16}`
	// jwtRest is what follows the header of a JSON Web Token.
	jwtRest = `\.eyJ` + urlSafe + `{8,}\.` + urlSafe + `{20,}`
)

var rules = []*rule{
	token(awsKeyRule, "The id of an AWS access key, lasting or temporary; it brings aws-secret-key with it", awsID),
	{
		Rule:    secret(awsSecretRule, "The secret half of an AWS key, beside its id or under a name such as aws_secret_access_key"),
		anchors: []string{`(?i)secret`}, label: awsSecretLabel, value: `[A-Za-z0-9+/]{40}`,
	},
	token("azure-key", "The key in a connection string of Azure Storage, Cosmos DB, Event Hubs or Service Bus",
		`(?i:AccountKey) {0,2}= {0,2}([A-Za-z0-9+/]{86}==)`, `(?i:SharedAccessKey) {0,2}= {0,2}([A-Za-z0-9+/]{43}=)`),
	token("google-api-key", "A Google API key", `AIza`+urlSafe+`{35}`),
	token("google-oauth", "A Google OAuth client secret or access token", `GOCSPX-`+urlSafe+`{28}`, `ya29\.[A-Za-z0-9_.-]{40,}`),
	token("digitalocean-token", "A DigitalOcean token", `do[opr]_v1_`+hexa+`{64}`),
	token("confluent-secret", "A Confluent Cloud API secret with the prefix cflt", `cflt[A-Za-z0-9+/]{60}`),
	token("databricks-token", "A Databricks personal access token", `dapi`+hexa+`{32}`),
	token("vault-token", "A HashiCorp Vault token", `hv[sbr]\.`+urlSafe+`{24,}`),
	token("github-token", "A GitHub token: classic, fine-grained or an app's",
		`gh[pousr]_(?:[0-9]+_eyJ`+urlSafe+`{8,256}`+jwtRest+`|`+alnum+`{36,})`, `github_pat_`+alnum+`{22}_`+alnum+`{59}`),
	token("gitlab-token", "A GitLab token with one of the default prefixes, such as glpat-",
		`gl(?:pat|oas|rtr|cbt|ptt|imt)-`+gitlabBody, `gl[drfw]t-`+gitlabBody, `gl(?:soat|ffct)-`+gitlabBody, `glagent-`+gitlabBody),
	token("atlassian-token", "An Atlassian API token, as for Bitbucket and Jira", `AT[AC]TT3[A-Za-z0-9_=-]{100,}`),
	token("npm-token", "An npm access token", `npm_`+alnum+`{36,}`, `npms_`+alnum+`{36,}`),
	token("pypi-token", "A PyPI API token", `pypi-AgE`+urlSafe+`{80,}`),
	token("docker-token", "A Docker Hub access token", `dckr_[po]at_`+urlSafe+`{27,}`),
	token("stripe-key", "A Stripe secret or restricted key, or a webhook's secret",
		`[sr]k_(?:live|test)_`+alnum+`{16,}`, `whsec_`+alnum+`{32,}`),
	{
		Rule:   secret("square-token", "A Square application secret or access token; the newer kind under a name such as square_access_token"),
		tokens: []string{`sq0atp-` + urlSafe + `{22}`, `sq0csp-` + urlSafe + `{43}`},
		// Any base64 of binary data is likely to have EAAA.
		anchors: []string{`(?i)square`}, label: squareLabel, value: `EAAA` + urlSafe + `{60}`,
	},
	token("shopify-token", "A Shopify access token or shared secret", `shp(?:at|ca|pa|ss|ua)_[0-9a-fA-F]{32}`),
	token("slack-token", "A Slack bot, user, app or workflow token", `x(?:ox[abeprs]|app|wfp)-[0-9]+-[A-Za-z0-9-]{20,}`),
	token("slack-webhook", "The secret part of a Slack webhook's URL",
		`hooks\.slack\.com/(?:services|triggers|workflows)/(?:[A-Z0-9]{8,}/){2,3}(`+alnum+`{20,})`),
	token("discord-webhook", "The secret part of a Discord webhook's URL",
		`discord(?:app)?\.com/api/(?:v[0-9]+/)?webhooks/[0-9]{17,20}/(`+urlSafe+`{60,})`),
	token("sendgrid-key", "A SendGrid API key", `SG\.`+urlSafe+`{22}\.`+urlSafe+`{43}`),
	{
		Rule:    secret("twilio-token", "A Twilio auth token or API secret, under a name such as twilio_auth_token"),
		anchors: []string{`(?i)twilio`}, label: twilioLabel, value: alnum + `{32}`,
	},
	{
		Rule:    secret("datadog-key", "A Datadog API or application key, under a name such as dd_api_key"),
		tokens:  []string{`ddapp_` + alnum + `{34}`},
		anchors: []string{`(?i)datadog`, `(?i)dd[_-]ap`}, label: datadogLabel, value: hexa + `{32}(?:` + hexa + `{8})?`,
	},
	token("openai-key", "An OpenAI API key", `sk-(?:proj|svcacct|admin)-`+urlSafe+`{40,}`, `sk-`+alnum+`{20}T3BlbkFJ`+alnum+`{20}`),
	token("anthropic-key", "An Anthropic API key", `sk-ant-[a-z]{3,5}[0-9]{2}-`+urlSafe+`{80,}`),
	token("huggingface-token", "A Hugging Face access token", `hf_`+alnum+`{34}`),
	{Rule: secret("private-key", "The body of a private key in PEM, OpenSSH or PGP armour"), anchors: []string{`PRIVATE KEY`}, findAll: findPrivateKey},
	{Rule: secret("jwt", "A signed JSON Web Token"), anchors: []string{`\.eyJ`}, find: findJWT},
	{
		Rule:    secret("url-password", "The password in scheme://user:password@host, or the parameter password of a URL or a connection string"),
		anchors: []string{`[a-z0-9A-Z]://`, `[?&;][Pp]assword=`}, find: findURLPassword,
	},
	{Rule: secret("jaas-password", "The password in a JAAS line, such as sasl.jaas.config"), anchors: []string{`LoginModule`}, findAll: findJAASPasswords},
	{Rule: personal(cardRule, "A payment card's number, by its issuer's prefix, its length and the Luhn check")},
	{Rule: personal(ibanRule, "An IBAN, by its country's length and its check digits")},
	{Rule: personal(emailRule, "An e-mail address")},
}

// gitlabBody allows for what newer tokens have after dots: the rest of a JSON Web Token, or their routing and checksum.
const gitlabBody = urlSafe + `{20,}(?:` + jwtRest + `|\.[0-9a-z]{2}\.[0-9a-z]{9}|\.[0-9a-z]{9})?`

// Rules returns all built-in rules.
func Rules() []Rule {
	all := make([]Rule, len(rules))
	for i, r := range rules {
		all[i] = r.Rule
	}
	return all
}

// ExpandRules returns the sorted names of the rules that some names of rules and groups stand for.
// Each item may be a comma list. An error gives a wrong name by its number, as it may be a pasted secret.
func ExpandRules(lists []string) ([]string, error) {
	var names []string
	number := 0
	for _, list := range lists {
		before := number
		for name := range strings.FieldsFuncSeq(strings.ToLower(list), func(r rune) bool { return r == ',' || isPadding(r) }) {
			number++
			name = strings.ReplaceAll(name, "_", "-")
			known := len(names)
			for _, r := range rules {
				if r.Name == name || r.Group == name {
					names = append(names, r.Name)
				}
			}
			if len(names) == known {
				return nil, fmt.Errorf("item %d of the list is neither a rule nor a group%s; give secrets, personal, or rules that kmend detectors lists", number, likeRule(name))
			}
		}
		if number == before {
			return nil, errors.New("it names no rule; give secrets, personal, or rules that kmend detectors lists")
		}
	}
	// Once the id is masked, nothing may be left to tell the secret half by.
	if slices.Contains(names, awsKeyRule) {
		names = append(names, awsSecretRule)
	}
	slices.Sort(names)
	return slices.Compact(names), nil
}

// likeRule suggests the first rule that begins as name does.
func likeRule(name string) string {
	for _, r := range rules {
		if len(name) >= 3 && strings.HasPrefix(r.Name, name[:3]) {
			return " (did you mean " + r.Name + "?)"
		}
	}
	return ""
}
