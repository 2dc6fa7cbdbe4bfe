package wire

// How a host starts a plugin process, beyond what hashicorp/go-plugin does.
const (
	// ProtocolVersion is the major version that go-plugin negotiates.
	ProtocolVersion = 1

	// CookieKey and CookieValue are go-plugin's magic cookie, by which a plugin
	// knows that a host started it.
	CookieKey   = "KMEND_PLUGIN"
	CookieValue = "mend-records"

	// ServiceName is the one entry of go-plugin's plugin set.
	ServiceName = "mender"

	// EnvLifeline holds the number of an inherited pipe that carries no data.
	// At its end the host is gone, and the plugin must exit.
	EnvLifeline = "KMEND_LIFELINE_FD"

	// EnvRequestMemory and EnvReplyMemory, if set, hold the numbers of inherited
	// files for frames: the first to map read-only, the second to map for writing.
	EnvRequestMemory = "KMEND_REQUEST_FD"
	EnvReplyMemory   = "KMEND_REPLY_FD"

	// LogStepKey marks a line on standard error as a log entry: a JSON object with
	// the step's id under this key, a numeric "level", a "msg" and any attributes.
	LogStepKey = "kmend.step"
)
