package registry

// Apicurio Registry's own API, in its versions 2 and 3.

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/kmend/kmend/sdk/wire"
)

const defaultGroup = "default"

// Apicurio is a [Registry]. Its subjects are artifacts, as [Artifact] spells them.
type Apicurio struct {
	caller
	isVersion3 bool
	// declared is the converter's encoding, or "".
	declared wire.Encoding
}

// NewApicurio uses no network. keys are Apicurio's own, and win over the settings.
func NewApicurio(s Settings, keys map[string]string, declared wire.Encoding, log *slog.Logger) (*Apicurio, error) {
	var urls []string
	for given := range strings.SplitSeq(s["url"], ",") {
		urls = append(urls, ownAPI(given))
	}
	s["url"] = strings.Join(urls, ",")
	if err := s.addApicurio(keys); err != nil {
		return nil, err
	}
	all, err := servers(s)
	return &Apicurio{
		caller:     caller{servers: all, log: log, diagnose: diagnoseApicurio},
		isVersion3: ApicurioVersion(s["url"]) == 3, declared: declared,
	}, err
}

// Artifact returns the subject that stands for an artifact. An empty group is the default one.
func Artifact(group, id string) string { return cmp.Or(group, defaultGroup) + "/" + id }

func splitArtifact(subject string) (group, id string) {
	i := strings.LastIndexByte(subject, '/')
	return subject[:i], subject[i+1:]
}

func artifactPath(group, id string) string {
	return "/groups/" + url.PathEscape(cmp.Or(group, defaultGroup)) + "/artifacts/" + url.PathEscape(id)
}

// Knows implements [Source].
func (*Apicurio) Knows(kind Kind) bool { return kind.IsApicurio() }

// request is a GET if it has no body.
type request struct {
	path   string
	header http.Header
	body   []byte
	rounds int
	// optional takes any 404 for "not found", since older servers lack the route.
	optional bool
}

// lacksThing matches the names of the errors for what a registry does not have. A bare NotFoundException is for a wrong URL.
var lacksThing = regexp.MustCompile(`^(Artifact|Content|Version|Group)NotFoundException$`)

// send returns nil for what the registry does not have.
func (a *Apicurio) send(ctx context.Context, r request) (answer []byte, err error) {
	method := http.MethodGet
	if r.body != nil {
		method = http.MethodPost
	}
	err = a.try(ctx, r.rounds, func(s server) error {
		sent, err := http.NewRequestWithContext(ctx, method, s.url+r.path, bytes.NewReader(r.body))
		if err != nil {
			return err
		}
		if r.header != nil {
			sent.Header = r.header.Clone()
		}
		sent.Header.Set("User-Agent", "kmend")
		if err := s.authenticate(sent); err != nil {
			return err
		}
		response, err := s.http.Do(sent)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		answer, err = io.ReadAll(response.Body)
		switch status := response.StatusCode; {
		case err != nil:
			return err
		case status == http.StatusNotFound && (r.optional || lacksThing.MatchString(gjson.GetBytes(answer, "name").Str)):
			answer = nil
		case status == http.StatusBadRequest && gjson.GetBytes(answer, "name").Str == "RuleViolationException": // older servers answer 409
			return errRuleViolation
		case status != http.StatusOK:
			return &sr.ResponseError{StatusCode: status}
		case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"): // such as the page of a login
			return errNoRegistry
		}
		return nil
	})
	return answer, err
}

var (
	errNoRegistry    = errors.New("no registry's answer")
	errRuleViolation = errors.New("it answers HTTP 400, as the schema is incompatible with the artifact's others or breaks another of its rules; " +
		"set that artifact's compatibility to NONE")
)

func diagnoseApicurio(err error) (cause string, outage bool) {
	if errors.Is(err, errRuleViolation) {
		return err.Error(), false
	}
	return apicurioKeyNames.diagnose(err)
}

// decode leaves into as it is for what the registry does not have.
func (a *Apicurio) decode(ctx context.Context, r request, into any) error {
	answer, err := a.send(ctx, r)
	if err == nil && answer != nil && json.Unmarshal(answer, into) != nil {
		return fmt.Errorf("%v: %s", a, notARegistry)
	}
	return err
}

type artifactReference struct {
	Name       string `json:"name"`
	GroupID    string `json:"groupId,omitempty"`
	ArtifactID string `json:"artifactId"`
	Version    string `json:"version"`
}

// fetch returns the schema at a path, or nil. The subject of each of its references is that reference's path.
func (a *Apicurio) fetch(ctx context.Context, rounds int, path string) (*entry, []artifactReference, error) {
	content := path
	if a.isVersion3 && strings.HasPrefix(path, "/groups/") {
		content += "/content"
	}
	text, err := a.send(ctx, request{path: content, rounds: rounds})
	if text == nil || err != nil {
		return nil, nil, err
	}
	var references []artifactReference
	if err := a.decode(ctx, request{path: path + "/references", rounds: rounds, optional: true}, &references); err != nil {
		return nil, nil, err
	}
	e := &entry{Schema: string(text)}
	for _, r := range references {
		e.References = append(e.References, reference{Name: r.Name, Subject: artifactPath(r.GroupID, r.ArtifactID) + "/versions/" + url.PathEscape(r.Version)})
	}
	return e, references, nil
}

// Find implements [Source].
func (a *Apicurio) Find(ctx context.Context, id ID, _ string) (*Definition, error) {
	name := "globalId"
	switch id.Kind {
	case EitherID:
		return findEither(ctx, a, id.Number)
	case ContentID:
		name = "contentId"
	default:
	}
	e, references, err := a.fetch(ctx, untilAnswered, fmt.Sprintf("/ids/%ss/%d", name, id.Number))
	if e == nil {
		return nil, err
	}
	// The answer does not say which type of schema it is, and an Avro schema can pass for a JSON Schema.
	artifacts, encoding, err := a.artifactsWith(ctx, name, id.Number)
	if err != nil {
		return nil, err
	}
	if e.Type = cmp.Or(encoding, a.declared); e.Type == "" {
		return &Definition{Problem: "belongs to no artifact that the registry shows, so its type is unknown; set the converter"}, nil
	}
	d, err := define(e, func(v version) (*entry, error) {
		referred, _, err := a.fetch(ctx, untilAnswered, v.Subject)
		return referred, err
	})
	if err != nil {
		return nil, err
	}
	d.subjects = artifacts
	d.artifactReferences = references
	return d, nil
}

// artifactsWith returns the paths of some artifacts that have an id, and their type if they agree on one.
// A consumer needs no right to search, so with a declared converter a failure costs only the aliases.
func (a *Apicurio) artifactsWith(ctx context.Context, name string, number uint32) (paths []string, encoding wire.Encoding, err error) {
	var found struct {
		Artifacts []struct {
			GroupID, ID, ArtifactID string
			Type, ArtifactType      wire.Encoding
		}
	}
	search := request{path: fmt.Sprintf("/search/artifacts?%s=%d&limit=%d", name, number, maxSubjects), optional: true}
	if a.declared != "" {
		search.rounds = fewRounds
	}
	if err = a.decode(ctx, search, &found); err != nil && a.declared != "" {
		a.warnOfVersions(ctx, err)
		return nil, "", ctx.Err()
	}
	for i, each := range found.Artifacts {
		paths = append(paths, artifactPath(each.GroupID, cmp.Or(each.ArtifactID, each.ID)))
		if own := cmp.Or(each.ArtifactType, each.Type); i == 0 {
			encoding = own
		} else if own != encoding {
			encoding = ""
		}
	}
	return paths, encoding, err
}

// artifactVersion has what either version of the API says of one.
type artifactVersion struct {
	GlobalID, ContentID int64
	State               string
}

// Aliased implements [Source]. It looks through the versions of the schema's artifacts.
func (a *Apicurio) Aliased(ctx context.Context, d *Definition) (texts []string) {
	for _, path := range d.subjects {
		var list struct{ Versions []artifactVersion }
		err := a.decode(ctx, request{path: fmt.Sprintf("%s/versions?limit=%d", path, maxVersions), rounds: fewRounds}, &list)
		for i := 0; i < len(list.Versions) && err == nil; i++ {
			var text string
			text, err = a.textOf(list.Versions[i].ContentID, func() (string, error) {
				answer, err := a.send(ctx, request{path: fmt.Sprintf("/ids/contentIds/%d", list.Versions[i].ContentID), rounds: fewRounds})
				return string(answer), err
			})
			texts = append(texts, withAliases(text)...)
		}
		a.warnOfVersions(ctx, err)
	}
	return sortedSet(texts)
}

func contentType(encoding wire.Encoding) string {
	if encoding == wire.Protobuf {
		return "application/x-protobuf"
	}
	return "application/json"
}

// FindDerived implements [Registry]. The registry compares the texts byte for byte.
func (a *Apicurio) FindDerived(ctx context.Context, subject string, encoding wire.Encoding, text string) (r Registered, found bool, err error) {
	group, id := splitArtifact(subject)
	lookup := request{path: artifactPath(group, id) + "/meta", header: http.Header{"Content-Type": {contentType(encoding)}}, body: []byte(text)}
	var answer struct {
		artifactVersion
		Versions []artifactVersion
	}
	if a.isVersion3 {
		lookup.path = "/search/versions?" + url.Values{"groupId": {group}, "artifactId": {id}}.Encode()
	}
	err = a.decode(ctx, lookup, &answer)
	for _, v := range append(answer.Versions, answer.artifactVersion) {
		if min(v.GlobalID, v.ContentID) > 0 && max(v.GlobalID, v.ContentID) <= math.MaxInt32 && v.State != "DISABLED" {
			return Registered{ID: uint32(v.GlobalID), ContentID: uint32(v.ContentID), Text: text}, true, err
		}
	}
	return r, false, err
}

// Has implements [Registry].
func (a *Apicurio) Has(ctx context.Context, subject string, d *Definition) (bool, error) {
	_, found, err := a.FindDerived(ctx, subject, d.Encoding, d.Text)
	return found, err
}

// RegisterDerived implements [Registry].
func (a *Apicurio) RegisterDerived(ctx context.Context, subject string, encoding wire.Encoding, text string) error {
	return a.Register(ctx, subject, &Definition{Encoding: encoding, Text: text})
}

// Register implements [Registry]. It creates the artifact if there is none, and adds no version that it has.
func (a *Apicurio) Register(ctx context.Context, subject string, d *Definition) error {
	type object = map[string]any
	group, id := splitArtifact(subject)
	create := request{path: "/groups/" + url.PathEscape(group) + "/artifacts?ifExists=", header: http.Header{}}
	content := object{"content": d.Text, "references": append([]artifactReference{}, d.artifactReferences...)}
	if a.isVersion3 {
		content["contentType"] = contentType(d.Encoding)
		create.path += "FIND_OR_CREATE_VERSION"
		create.header.Set("Content-Type", "application/json")
		create.body, _ = json.Marshal(object{"artifactId": id, "artifactType": d.Encoding, "firstVersion": object{"content": content}}) // strings cannot fail
	} else {
		create.path += "RETURN_OR_UPDATE"
		create.header.Set("X-Registry-ArtifactId", id)
		create.header.Set("X-Registry-ArtifactType", string(d.Encoding))
		create.header.Set("Content-Type", contentType(d.Encoding))
		create.body = []byte(d.Text)
		if len(d.artifactReferences) > 0 {
			create.header.Set("Content-Type", "application/create.extended+json")
			create.body, _ = json.Marshal(content)
		}
	}
	answer, err := a.send(ctx, create)
	if err == nil && answer == nil {
		return fmt.Errorf("%v: it lacks the group, or an artifact that the schema refers to; create that", a)
	}
	return err
}
