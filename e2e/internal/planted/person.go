package planted

// Cases in which one person's address is to be erased from the records that have the person's id.

import (
	"fmt"
	"slices"
	"strings"
)

const (
	idField   = "user_id"
	mailField = "mail_address"
)

// erasure is the data and the command of such a case, before they are written out.
type erasure struct {
	// flag is --where, --where-in or --key-file.
	flag string
	// id is the person's, as the records have it. Its type is string or int64.
	id any
	// typedID is the id as the user gives it.
	typedID string
	// idPaths are those of the selection, and fields those of the plugin.
	idPaths, fields []string
	// changeEvents puts the person under "before" in the old records, and under "after" in the others.
	changeEvents bool
	at           place

	// The old records, which have version 1 of the schema, may differ from the others in these.
	oldIDField, oldMailField string
	oldID                    any
	// aliases has version 2 declare the old names.
	aliases bool
}

// A mistake is a way in which a command can miss some of the person's records.
// Each leaves a trace in the data by which a tool can know of it.
type mistake struct {
	kind         string
	flags        []string
	formats      []string
	changeEvents bool
	textID       bool
	apply        func(*Case, *erasure)
}

var (
	pathFlags = []string{"--where", "--where-in"}
	allFlags  = []string{"--where", "--where-in", "--key-file"}
)

var mistakes = []mistake{
	{kind: "a misspelt path in the selection", flags: pathFlags, formats: formatsWithFields, apply: misspellIDPath},
	{kind: "one of the selection's two paths is misspelt", flags: pathFlags, formats: formatsWithFields, changeEvents: true, apply: misspellIDPath},
	{kind: "a misspelt path in the plugin's fields", flags: allFlags, formats: formatsWithFields, apply: misspellField},
	{kind: "one of the plugin's two paths is misspelt", flags: allFlags, formats: formatsWithFields, changeEvents: true, apply: misspellField},
	{kind: "the id's field was renamed between schema versions", flags: pathFlags, formats: schemaFormats, apply: func(c *Case, e *erasure) {
		e.oldIDField = pick(c.random, "userId", "customer")
		e.aliases = c.oneIn(2)
	}},
	{kind: "the erased field was renamed between schema versions", flags: allFlags, formats: schemaFormats, apply: func(c *Case, e *erasure) {
		e.oldMailField = pick(c.random, "mailAddress", "contact")
		e.aliases = c.oneIn(2)
	}},
	{kind: "the id's field is spelled otherwise in some records", flags: pathFlags, formats: schemalessFormats, apply: func(c *Case, e *erasure) {
		e.oldIDField = pick(c.random, "userId", "USER_ID", "user-id")
	}},
	{kind: "the erased field is spelled otherwise in some records", flags: allFlags, formats: schemalessFormats, apply: func(c *Case, e *erasure) {
		e.oldMailField = pick(c.random, "mailAddress", "MAIL_ADDRESS", "mail-address")
	}},
	{kind: "the id is given in another letter case", flags: allFlags, formats: formatsWithFields, textID: true, apply: func(c *Case, e *erasure) {
		e.typedID = pick(c.random, strings.ToUpper, strings.ToLower)(e.typedID)
	}},
	{kind: "some records have the id in another letter case", flags: allFlags, formats: formatsWithFields, textID: true, apply: func(c *Case, e *erasure) {
		e.oldID = pick(c.random, strings.ToUpper, strings.ToLower)(e.typedID)
	}},
	{kind: "spaces or quotes around a --where value", flags: []string{"--where"}, formats: formatsWithFields, apply: func(c *Case, e *erasure) {
		e.typedID = fmt.Sprintf(pick(c.random, " %s", "%s ", `"%s"`, "'%s'", "“%s”", "%s\u00a0"), e.typedID)
	}},
}

func misspellIDPath(c *Case, e *erasure) { c.misspellOne(e.idPaths) }
func misspellField(c *Case, e *erasure)  { c.misspellOne(e.fields) }

// misspellOne changes one name in one of the paths.
func (c *Case) misspellOne(paths []string) {
	chosen := c.random.IntN(len(paths))
	names := strings.Split(paths[chosen], ".")
	i := pick(c.random, 0, len(names)-1, len(names)-1)
	name := names[i]
	names[i] = pick(c.random, name[:len(name)-1], name+"x", strings.ToUpper(name[:1])+name[1:], name[1:2]+name[:1]+name[2:], "other")
	paths[chosen] = strings.Join(names, ".")
}

func (c *Case) plantPerson() {
	m := mistake{flags: allFlags, formats: formatsWithFields, changeEvents: c.oneIn(4)}
	if !c.oneIn(3) {
		m = pick(c.random, mistakes...)
	}
	c.chooseFormat(m.formats...)
	c.value = c.address()
	e := c.newErasure(m)
	if m.apply == nil {
		c.Kind = "right: " + e.flag
		c.Mendable = true
	} else {
		c.Kind = "wrong: " + m.kind
		m.apply(c, e)
	}
	c.selectPerson(e)
	erasesID := c.choosePlugin(e)
	if !c.format.usesRegistry() && c.oneIn(8) {
		c.compressValues()
		c.Mendable = false // compressed values are promised to be opened for secrets, not for paths
	}
	for offset, rank := range c.choosePlanted(2 + c.random.IntN(3)) {
		c.records = append(c.records, c.personRecord(e, offset, rank, erasesID))
	}
}

// address returns one whose every piece of the length of a fragment is mostly random.
func (c *Case) address() string { return c.word(lowerCase, 10) + "@" + c.word(lowerCase, 8) + ".io" }

func (c *Case) newErasure(m mistake) *erasure {
	e := &erasure{flag: pick(c.random, m.flags...), changeEvents: m.changeEvents, oldIDField: idField, oldMailField: mailField}
	e.id = int64(100_000 + c.random.IntN(100_000))
	if m.textID || c.oneIn(2) {
		e.id = "Omar" + c.word(lowerCase, 5)
	}
	e.oldID = e.id
	e.typedID = fmt.Sprint(e.id)
	e.at = pick(c.random, topLevel, nested, inList, inString)
	c.Traits = append(c.Traits, e.at.name)
	parents := []string{""}
	if e.changeEvents {
		parents = []string{"before.", "after."}
		c.Traits = append(c.Traits, "change events")
	}
	for _, parent := range parents {
		e.idPaths = append(e.idPaths, parent+e.at.selector+idField)
		e.fields = append(e.fields, parent+e.at.selector+mailField)
	}
	return e
}

func (c *Case) selectPerson(e *erasure) {
	paths := strings.Join(e.idPaths, ",")
	c.Args = append(c.Args, "--topic", "events")
	if e.flag == "--where" {
		c.Args = append(c.Args, e.flag, paths+"="+e.typedID)
		return
	}
	// A listed person who has no record is no fault.
	c.files[listFile] = e.typedID + "\n" + pick(c.random, "", "999999\n")
	if e.flag == "--where-in" {
		c.Args = append(c.Args, e.flag, paths+"="+listFile)
	} else {
		c.Args = append(c.Args, e.flag, listFile)
	}
}

func (c *Case) choosePlugin(e *erasure) (erasesID bool) {
	plugin := pick(c.random, "erase", "erase", "MaskField")
	c.Traits = append(c.Traits, plugin)
	fields := e.fields
	erasesID = plugin == "erase" && c.oneIn(2)
	if erasesID {
		fields = slices.Concat(fields, e.idPaths)
	}
	c.Args = append(c.Args, "--updater", plugin, "--set", "fields="+strings.Join(fields, ","))
	// MaskField's empty string makes a value shorter, and only JSON can be padded.
	if plugin == "MaskField" && (c.format.binary() || c.oneIn(2)) {
		c.Args = append(c.Args, "--set", "replacement="+strings.Repeat("#", len(c.value)))
	}
	return erasesID
}

// personRecord makes a record of the person if rank is not negative. The first of those is old, and the second is not.
func (c *Case) personRecord(e *erasure, offset, rank int, erasesID bool) record {
	old := rank == 0 || rank != 1 && c.oneIn(2)
	id := member{name: idField, value: e.id}
	mail := member{name: mailField, value: c.value}
	version := uint32(2)
	if old {
		version = 1
		id = member{name: e.oldIDField, value: e.oldID}
		mail.name = e.oldMailField
	}
	if !old && e.aliases && e.oldIDField != idField {
		id.alias = e.oldIDField
	}
	if !old && e.aliases && e.oldMailField != mailField {
		mail.alias = e.oldMailField
	}
	if rank < 0 {
		mail.value = c.address()
		id.value = int64(300_000 + offset)
		if _, isText := e.id.(string); isText {
			id.value = "Anna" + c.word(lowerCase, 5)
		}
	}

	members := e.at.wrap(object{id, {name: "city", value: "Köln"}, mail})
	parent := c.format.root() + "."
	if e.changeEvents {
		members = object{{name: "before", value: optional{members, !old}}, {name: "after", value: optional{members, old}}}
		if old {
			parent += "before."
		} else {
			parent += "after."
		}
	}
	r := record{
		key: fmt.Append(nil, id.value), header: []byte(c.word(alphanumerics, 8)),
		value: c.valueLayers.wrap(c.format.encode(c.document(offset, members), version)),
	}
	if rank >= 0 {
		r.spots = []string{parent + e.at.path + mail.name}
	}
	if erasesID {
		r.editable = []string{parent + e.at.path + id.name}
	}
	return r
}
