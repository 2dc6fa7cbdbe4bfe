// Package sdk is what a kmend plugin imports. A plugin is a program that mends
// one Kafka record at a time; the same binary serves "kmend stream", on records
// in flight, and "kmend rewrite", on a broker's disk.
//
//	type hide struct {
//		Pattern *regexp.Regexp `key:"pattern,required" help:"Text to hide."`
//	}
//
//	func (p *hide) Mend(_ context.Context, r *sdk.Record) error {
//		r.Value = r.Value.Map(func(b []byte) []byte {
//			return p.Pattern.ReplaceAllLiteral(b, []byte("***"))
//		})
//		return nil
//	}
//
//	func main() {
//		sdk.Serve(sdk.Spec{Name: "hide", New: func() sdk.Plugin { return new(hide) }})
//	}
//
// # Settings
//
// Each exported field with a key tag is a setting. The tag gives its name, then
// optionally "required" and "secret" (never shown in logs or errors); a help tag
// describes it. What [Spec.New] puts in the field is its default.
//
// A setting is a string, a bool, an integer, a float, a [time.Duration], a type
// that implements [encoding.TextUnmarshaler] (or a pointer to one), or a slice
// of any of these, written as a comma list.
package sdk

import "context"

// Plugin mends records.
//
// Calls to Mend never overlap, so a plugin needs no locks. A host may run several
// copies of it, and repeats records after a crash or a dry run: the result must
// depend on the record and the settings alone.
//
// A plugin may also implement any of the following. Once its settings are set, the host
// calls [SecretTaker] and [SearchTaker], [Validator], [FormatValidator] and [Opener], in
// that order. Then it asks [Triggered], [Router], [Loader] and [Decompressing], and
// sends the records. [io.Closer] comes last.
type Plugin interface {
	// Mend changes the record in place, or leaves it alone. An error fails this
	// record and discards its changes. Users see the error's text, so it
	// should not quote the record.
	Mend(ctx context.Context, r *Record) error
}

// Validator is a plugin that checks its settings, once they are all set and
// before any record is read. Validate must not do I/O. Users see each error
// of an [errors.Join] on a line of its own.
type Validator interface {
	Validate() error
}

// Opener is a plugin that needs files or connections. Open runs after Validate
// and before the first record; its context ends when it returns. Release what
// it opens in a Close method.
type Opener interface {
	Open(ctx context.Context) error
}

// Triggered is a plugin that has work only in values that hold certain bytes.
// The host then spares it the other records, which makes those nearly free.
//
// Triggers runs once, after Open. If it returns any, Mend must leave alone every
// record that has no schema and none of them in its value, since it may never see
// those. They are compared with the stored bytes: in JSON, add a backslash for text
// that may be escaped. Package sdktest fails a test in which Mend breaks this.
type Triggered interface {
	Triggers() []string
}

// Router is a plugin that may call [Record.SetTopic]. RenamesTopics runs once,
// after Open, and reports whether it may do so with these settings. A stream then
// knows that the names of its inputs do not foretell its outputs.
type Router interface {
	RenamesTopics() bool
}

// Loader is a plugin whose results depend on something that Open reads, such as
// a file. Loaded runs once, after Open, and returns that content, a hash of it, or
// nil if nothing was read. The host gets only a digest. By that it tells one run
// from another, and ends a run whose processes have loaded different things.
type Loader interface {
	Loaded() []byte
}

// SecretTaker is a plugin that can work on the secrets by which a run selects
// records, those of --secret-file and --regex. If the run has any, both methods
// run after the settings are set and before Validate.
type SecretTaker interface {
	// WantsSecrets reports whether the step needs them, with these settings.
	// Otherwise they never reach its process.
	WantsSecrets() bool
	// TakeSecrets gives items that are ready to use: do not split, trim or unquote
	// them. The regexes are in Go's syntax.
	TakeSecrets(literals, regexes []string)
}

// SearchTaker is a [SecretTaker] that also heeds the rest of a run's search. A run with
// any of that refuses a step that wants the secrets and is no SearchTaker.
type SearchTaker interface {
	SecretTaker
	// TakeSearch runs just after TakeSecrets, whose lists may then both be empty.
	TakeSearch(Search)
}

// Search is what a run's search has beside secrets and regexes.
type Search struct {
	// Rules are the names of the built-in rules of --detect.
	Rules []string
	// MaskGroup names the only part of each regex's match that is secret.
	MaskGroup string
	// Fields and SkipFields are comma lists of the value's paths. With Fields, keys and headers are not meant.
	Fields, SkipFields string
}

// Decompressing is a plugin that works on the content of what producers compressed. The
// host opens that, and compresses it again if it was changed. Other plugins get the stored
// bytes. Decompression runs once, after Open.
type Decompressing interface {
	Decompression() Decompression
}

// Decompression says what the host opens for a plugin.
type Decompression int

// The choices.
const (
	// DecompressNothing gives the stored bytes.
	DecompressNothing Decompression = 0
	// DecompressWhole opens a key or a value that is compressed as a whole, also in base64.
	DecompressWhole Decompression = 1
	// DecompressAll also opens headers, and gives each compressed part of a key, value or header
	// as a further header. The plugin must change no length, and keep every header.
	DecompressAll Decompression = 2
)

// Spec declares a plugin.
type Spec struct {
	// Name is what users give to --updater or transforms.<alias>.type.
	// Hosts ignore its case and hyphens.
	Name    string
	Version string
	Summary string   // one line that says what the plugin does
	Aliases []string // other names, such as that of a Java class

	// New returns a fresh plugin with its defaults set: a pointer to a struct,
	// if it has settings. It is called once for each step that uses the plugin.
	New func() Plugin
}

// FormatValidator is a plugin that can refuse the converters' formats before any record is
// read. ValidateFormats is called after [Validator], with a record that has nothing but
// those formats in its origin. A plugin with paths returns payload.Part.CheckPaths, and one
// that changes the types of fields or adds some returns payload.Part.CheckNewSchema:
//
//	func (p *upper) ValidateFormats(empty *sdk.Record) error {
//		return payload.Value(empty).CheckPaths(p.Fields)
//	}
//
// A plugin that gives fields to text also stores a struct in that record, with
// payload.Part.SetDatum. Later steps are then not refused for their paths.
type FormatValidator interface {
	ValidateFormats(empty *Record) error
}
