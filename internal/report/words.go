package report

// Numbers, times and codes in words for a reader who does not know Kafka.

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kmend/kmend/internal/findings"
	"github.com/kmend/kmend/internal/plural"
)

var meanings = map[findings.Reason]string{
	findings.MissingBroker:     "A server has no receipt that counts",
	findings.MissingLogDir:     "A disk was not examined",
	findings.MissingReplica:    "A copy was not examined",
	findings.Behind:            "A copy was not up to date when it was read",
	findings.NotClean:          "The latest run on a disk was not clean",
	findings.PutBack:           "What was removed has been put back",
	findings.TieredStorage:     "Some data is in remote storage",
	findings.ServedOnly:        "A run looked over the network, and saw no disk",
	findings.OtherCluster:      "A receipt is of another cluster",
	findings.OtherSelection:    "A run sought something else",
	findings.UnknownSelection:  "A run is not shown to have sought the same",
	findings.OtherPseudonymKey: "Pseudonyms were made under different keys",
	findings.NothingSelected:   "The place to be searched does not exist",
	findings.NoMetadata:        "The cluster's layout or settings are not known",
	findings.Reassigning:       "Data was moving between servers",
	findings.Unsettled:         "Data was changing while it was examined",
	findings.Offline:           "A server or disk did not answer",
	findings.Denied:            "Access was denied",

	findings.BadCRC:         "Stored data is damaged",
	findings.Corrupt:        "Stored data is damaged",
	findings.Truncated:      "A file is cut short",
	findings.TooLarge:       "Data was too large to read",
	findings.Unreadable:     "A file could not be read",
	findings.Undecodable:    "A record's format could not be read",
	findings.PackedUnopened: "Packed data within a record could not be opened",
	findings.UnknownPath:    "No record had a named field",
	findings.OtherSpelling:  "A value occurs in another spelling",
	findings.PendingJournal: "An interrupted change is unfinished",
	findings.ForeignFile:    "A file that is not Kafka's was not read",
	findings.NoTimestamp:    "A record has no date to select it by",
	findings.Removed:        "Records were removed before they were read",
	findings.TopicDeleted:   "A topic was deleted during the run",
	findings.LogTruncated:   "A partition was cut during the run",

	findings.SizeChanged:    "A change would have altered a record's size",
	findings.PluginDropped:  "A record could not be dropped on disk",
	findings.TopicChanged:   "A record could not be moved on disk",
	findings.PluginFailed:   "A plugin failed on a record",
	findings.KeyGuarded:     "A record's key was left as it was",
	findings.NoFit:          "Changed records did not fit, and were left",
	findings.PackedNoFit:    "Changed records did not fit, and were left",
	findings.SecretSurvives: "A secret is still in a record",
	findings.InternalTopic:  "A record in one of Kafka's own topics was left",
	findings.IDInText:       "An identifier is still within a longer text",
	findings.IDUncertain:    "A value may be a listed identifier",
	findings.IDSurvives:     "An identifier is still in a record",
	findings.PseudonymTaken: "A pseudonym is already in use",
	findings.Busy:           "The running server was using the data",
	findings.Uncommitted:    "Records were too new to change",
	findings.Cleaner:        "The running server was compacting the data",
	findings.Replaced:       "The running server replaced a file",

	findings.UnfinishedReplace: "A topic's rebuilding is unfinished",
	findings.StillServed:       "Records can still be read",
	findings.AwaitsCompaction:  "Records stay until Kafka compacts the topic",
	findings.Overwritten:       "A newer value was deleted too",
}

func meaning(reason findings.Reason) string {
	return cmp.Or(meanings[reason], "Something was not read or not changed")
}

func number[N int | int64](n N) string { return humanize.Comma(int64(n)) }

// counted separates thousands, as every number on the page does.
func counted[N int | int64](n N, noun string) string {
	return number(n) + " " + plural.Word(n, noun, noun+"s")
}

func utc(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" }

func list(names []string) string { return strings.Join(names, ", ") }

// ranges names every number, as in "0–4, 7".
func ranges[N int | int32](numbers []N) string {
	sorted := slices.Compact(slices.Sorted(slices.Values(numbers)))
	var parts []string
	for first := 0; first < len(sorted); {
		last := first
		for last+1 < len(sorted) && sorted[last+1] == sorted[last]+1 {
			last++
		}
		if last == first {
			parts = append(parts, fmt.Sprint(sorted[first]))
		} else {
			parts = append(parts, fmt.Sprintf("%d–%d", sorted[first], sorted[last]))
		}
		first = last + 1
	}
	return list(parts)
}
