package registry

// AWS Glue's Schema Registry.

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/glue"
	"github.com/aws/aws-sdk-go-v2/service/glue/types"

	"github.com/kmend/kmend/sdk/wire"
)

// Glue is a [Registry]. Its subjects are the names of schemas in one of the account's registries.
type Glue struct {
	caller
	settings GlueSettings
	session  glueSession
}

// Knows implements [Source].
func (*Glue) Knows(kind Kind) bool { return kind == GlueVersion }

// call makes one request, and reports whether Glue has what that names.
func (g *Glue) call(ctx context.Context, rounds int, request func(*glueAPI) error) (found bool, err error) {
	err = g.try(ctx, rounds, func(server) error {
		api, err := g.session.open(ctx, g.settings)
		if err == nil {
			err = request(api)
		}
		found = err == nil
		if _, lacks := errors.AsType[*types.EntityNotFoundException](err); lacks {
			return nil
		}
		return err
	})
	return found, err
}

func (g *Glue) version(ctx context.Context, rounds int, uuid string) (v *glue.GetSchemaVersionOutput, err error) {
	_, err = g.call(ctx, rounds, func(api *glueAPI) (err error) {
		v, err = api.getVersion(ctx, &glue.GetSchemaVersionInput{SchemaVersionId: &uuid})
		return err
	})
	return v, err
}

// Find implements [Source].
func (g *Glue) Find(ctx context.Context, id ID, _ string) (*Definition, error) {
	v, err := g.version(ctx, untilAnswered, id.GUID)
	if v == nil {
		return nil, err
	}
	if v.SchemaDefinition == nil {
		return nil, fmt.Errorf("%v: %s", g, notARegistry)
	}
	return &Definition{Encoding: wire.Encoding(v.DataFormat), Text: *v.SchemaDefinition, subjects: []string{aws.ToString(v.SchemaArn)}}, nil
}

// Aliased implements [Source]. It looks through the schema's versions.
func (g *Glue) Aliased(ctx context.Context, d *Definition) (texts []string) {
	var versions []types.SchemaVersionListItem
	input := &glue.ListSchemaVersionsInput{SchemaId: &types.SchemaId{SchemaArn: &d.subjects[0]}, MaxResults: aws.Int32(100)}
	var err error
	// A page may be short or empty and still name a next one, so the pages are counted too.
	const maxPages = 100
	for pages, more := 0, true; more && pages < maxPages && len(versions) < maxVersions; pages++ {
		more, err = g.call(ctx, fewRounds, func(api *glueAPI) error {
			page, err := api.listVersions(ctx, input)
			if err == nil {
				versions = append(versions, page.Schemas...)
				input.NextToken = page.NextToken
			}
			return err
		})
		more = more && input.NextToken != nil
	}
	for i := 0; i < len(versions) && err == nil; i++ {
		uuid := aws.ToString(versions[i].SchemaVersionId)
		if versions[i].Status != types.SchemaVersionStatusAvailable {
			continue
		}
		var text string
		text, err = g.textOf(uuid, func() (string, error) {
			v, err := g.version(ctx, fewRounds, uuid)
			if v == nil {
				return "", err
			}
			return aws.ToString(v.SchemaDefinition), nil
		})
		texts = append(texts, withAliases(text)...)
	}
	g.warnOfVersions(ctx, err)
	return sortedSet(texts)
}

func (g *Glue) schemaID(subject string) *types.SchemaId {
	return &types.SchemaId{RegistryName: &g.settings.registry, SchemaName: &subject}
}

// settle waits while Glue checks a new version's compatibility, and reports whether it has passed.
func (g *Glue) settle(ctx context.Context, uuid *string, status types.SchemaVersionStatus) (available bool, err error) {
	for delay := firstDelay; status == types.SchemaVersionStatusPending; delay = min(2*delay, maxDelay) {
		if delay == maxDelay {
			g.log.Warn("waiting for AWS Glue to check a schema's compatibility", "version", aws.ToString(uuid))
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			return false, ctx.Err()
		}
		v, err := g.version(ctx, untilAnswered, aws.ToString(uuid))
		if v == nil {
			return false, err
		}
		status = v.Status
	}
	return status == types.SchemaVersionStatusAvailable, nil
}

// FindDerived implements [Registry].
func (g *Glue) FindDerived(ctx context.Context, subject string, _ wire.Encoding, text string) (r Registered, found bool, err error) {
	var known *glue.GetSchemaByDefinitionOutput
	found, err = g.call(ctx, untilAnswered, func(api *glueAPI) (err error) {
		known, err = api.getByDefinition(ctx, &glue.GetSchemaByDefinitionInput{SchemaId: g.schemaID(subject), SchemaDefinition: &text})
		return err
	})
	if found {
		found, err = g.settle(ctx, known.SchemaVersionId, known.Status)
	}
	if !found {
		return r, false, err
	}
	// Glue finds a definition by its canonical form, so the text that it keeps may be another.
	v, err := g.version(ctx, untilAnswered, aws.ToString(known.SchemaVersionId))
	if v == nil {
		return r, false, err
	}
	r = Registered{GUID: parseGUID(aws.ToString(known.SchemaVersionId)), Text: aws.ToString(v.SchemaDefinition)}
	return r, r.GUID != nil, nil
}

// Has implements [Registry].
func (g *Glue) Has(ctx context.Context, subject string, d *Definition) (bool, error) {
	_, found, err := g.FindDerived(ctx, subject, d.Encoding, d.Text)
	return found, err
}

// Register implements [Registry].
func (g *Glue) Register(ctx context.Context, subject string, d *Definition) error {
	return g.RegisterDerived(ctx, subject, d.Encoding, d.Text)
}

// RegisterDerived implements [Registry]. It creates the schema if there is none.
func (g *Glue) RegisterDerived(ctx context.Context, subject string, encoding wire.Encoding, text string) error {
	var uuid *string
	var status types.SchemaVersionStatus
	add := func(api *glueAPI) error {
		added, err := api.registerVersion(ctx, &glue.RegisterSchemaVersionInput{SchemaId: g.schemaID(subject), SchemaDefinition: &text})
		if err == nil {
			uuid, status = added.SchemaVersionId, added.Status
		}
		return err
	}
	create := func(api *glueAPI) error {
		created, err := api.createSchema(ctx, &glue.CreateSchemaInput{
			RegistryId: &types.RegistryId{RegistryName: &g.settings.registry}, SchemaName: &subject,
			DataFormat: types.DataFormat(encoding), Compatibility: g.settings.compatibility, SchemaDefinition: &text,
		})
		if _, raced := errors.AsType[*types.AlreadyExistsException](err); raced {
			return add(api)
		}
		if err == nil {
			uuid, status = created.SchemaVersionId, created.SchemaVersionStatus
		}
		return err
	}
	found, err := g.call(ctx, untilAnswered, add)
	if err == nil && !found {
		found, err = g.call(ctx, untilAnswered, create)
	}
	if err != nil {
		return err
	}
	if !found {
		return fmt.Errorf("%v: it has no registry %q; create that, or correct registry.name", g, g.settings.registry)
	}
	available, err := g.settle(ctx, uuid, status)
	if err == nil && !available {
		return fmt.Errorf("%v: it finds the schema incompatible with its other versions; set that schema's compatibility to NONE", g)
	}
	return err
}
