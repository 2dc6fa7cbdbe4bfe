package findings

// Scope says how a run came by its records, and so which copies it could see.
type Scope string

// The scopes.
const (
	// Disk is the files of some log dirs.
	Disk Scope = "disk"
	// Served is what a cluster gives to a consumer.
	Served Scope = "served"
)

// RestOfLogDirs is out of sight for a run on single segments or partitions' folders.
const RestOfLogDirs = "the rest of the log dirs that these files are from"

// Result is the whole account of a run that has ended.
type Result struct {
	Facts  Facts
	Topics map[string]Counts
	// Timelines has an entry for each topic with a matched record that has a timestamp.
	Timelines map[string]Timeline
	// Conditions has an entry for each path of --where and --where-in.
	Conditions []Condition
	// Keys is nil unless keys are listed. It has no path.
	Keys *Condition
	// IDs is the same for --id-file.
	IDs *Condition
	// Paths has an entry for each path of a plugin's setting that was tried on a record.
	Paths   []Path
	Fitting Fitting
	// OutOfSight names the copies that a run of this kind cannot see. They do not
	// change its verdict, which must be given together with them.
	OutOfSight []string
	// Detections is what the rules of --detect found.
	Detections []Detection
	// Letters has the dead letters that a redrive selected, the most frequent kind first.
	Letters []Letters
}

// Counts returns the numbers of records of all topics.
func (r *Result) Counts() Counts { return r.Facts.Fates.Counts() }

// Condition says how the values listed for one path fared, whatever the other conditions did.
type Condition struct {
	Path string `json:"path,omitempty"`
	// Listed counts the distinct values, and NeverSeen those that no visited record had there.
	Listed    int `json:"values_listed"`
	NeverSeen int `json:"values_never_seen"`
}

// Path says whether a path of a plugin's setting matched in any record.
type Path struct {
	Plugin string `json:"plugin"`
	// Step is the alias in the transforms list, if the plugin has one.
	Step    string `json:"step,omitempty"`
	Setting string `json:"setting"`
	Path    string `json:"path"`
	Matched bool   `json:"matched"`
	// Nearest are real paths that resemble one that never matched. A map's keys are
	// data and may be among them, so no receipt has these.
	Nearest []string `json:"nearest,omitempty"`
}

// Fitting counts what was done to make edited batches fit on disk.
type Fitting struct {
	BatchesSwitched int64 `json:"batches_switched"` // to gzip
	SegmentsGrown   int64 `json:"segments_grown"`
	RecordsBlanked  int64 `json:"records_blanked"`
}

// Add adds other counts.
func (f *Fitting) Add(other Fitting) {
	f.BatchesSwitched += other.BatchesSwitched
	f.SegmentsGrown += other.SegmentsGrown
	f.RecordsBlanked += other.RecordsBlanked
}
