package receipt

import (
	"crypto/hmac"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
)

// tagRounds makes a guess at a selection slow even for one who knows a topic's id.
const tagRounds = 200_000

// TopicRef stands for a topic's id, without giving the id away.
func TopicRef(topicID [16]byte) string { return keyedHash(topicID, []byte("ref")) }

// Tagger lets receipts show that their runs sought the same, and not what. A tag
// is keyed by its topic's random id, which no receipt holds.
type Tagger struct {
	slowHash []byte
}

// NewTagger takes a text that is equal for runs that sought the same.
func NewTagger(clusterID, sought string) (*Tagger, error) {
	slowHash, err := pbkdf2.Key(sha256.New, sought, []byte("kmend selection "+clusterID), tagRounds, sha256.Size)
	return &Tagger{slowHash}, err
}

// Tag returns a topic's [Topic.SelectionTag].
func (t *Tagger) Tag(topicID [16]byte) string { return keyedHash(topicID, t.slowHash) }

func keyedHash(topicID [16]byte, data []byte) string {
	mac := hmac.New(sha256.New, topicID[:])
	mac.Write(data)
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil)[:9])
}
