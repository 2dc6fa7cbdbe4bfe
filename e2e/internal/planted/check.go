package planted

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// fragment is the length from which a piece of the value counts as the value.
const fragment = 12

// State is what a log dir holds after a run.
type State struct {
	// Remains lists where the value, or a piece of it, still is.
	Remains []string
	// Damage says what no longer decodes, or has changed though it should have stayed.
	Damage error
}

// Spots is the number of places at which the value was planted.
func (c *Case) Spots() (n int) {
	for _, r := range c.records {
		n += len(r.spots)
	}
	return n
}

// Check decodes everything in the folder that [Case.Write] filled.
func (c *Case) Check(dir string) State {
	segment, err := os.ReadFile(filepath.Join(dir, segmentPath))
	if err != nil {
		return State{Damage: err}
	}
	before := must(readSegment(c.segment))
	after, err := readSegment(segment)
	if err != nil {
		return State{Damage: err}
	}
	if len(after) != len(before) {
		return State{Damage: fmt.Errorf("%d records became %d", len(before), len(after))}
	}
	var state State
	for offset, r := range c.records {
		remains, err := c.checkRecord(r, before[offset], after[offset])
		for _, spot := range remains {
			state.Remains = append(state.Remains, fmt.Sprintf("offset %d %s", offset, spot))
		}
		if err != nil {
			state.Damage = errors.Join(state.Damage, fmt.Errorf("offset %d: %w", offset, err))
		}
	}
	if len(state.Remains) == 0 {
		state.Remains, err = c.searchFiles(filepath.Join(dir, "logs"))
		state.Damage = errors.Join(state.Damage, err)
	}
	return state
}

// searchFiles finds the value where no decoder looks: in padding, and in files that a run left behind.
func (c *Case) searchFiles(dir string) (found []string, err error) {
	err = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if c.holdsValue(data) {
			found = append(found, "the bytes of "+entry.Name())
		}
		return err
	})
	return found, err
}

func (c *Case) holdsValue(data []byte) bool {
	for i := 0; i+fragment <= len(c.value); i++ {
		if bytes.Contains(data, []byte(c.value[i:i+fragment])) {
			return true
		}
	}
	return false
}

func (c *Case) checkRecord(r record, before, after storedRecord) (remains []string, damage error) {
	if before.frame != after.frame {
		return nil, errors.New("its offset, time, headers or batch have changed")
	}
	if len(r.spots) == 0 {
		if !bytes.Equal(before.raw, after.raw) {
			return nil, errors.New("a bystander has changed")
		}
		return nil, nil
	}
	old := must(c.leavesOf(before.record))
	now, err := c.leavesOf(after.record)
	if err != nil {
		return nil, fmt.Errorf("the value no longer decodes: %w; it is %.500q", err, after.record.Value)
	}
	if len(now) != len(old) {
		damage = fmt.Errorf("%d fields became %d", len(old), len(now))
	}
	for path, leaf := range old {
		mayChange := slices.Contains(r.spots, path) || slices.Contains(r.editable, path)
		if reflect.TypeOf(leaf) != reflect.TypeOf(now[path]) || !mayChange && !reflect.DeepEqual(leaf, now[path]) {
			damage = errors.Join(damage, fmt.Errorf("%s was %#v, and is %#v", path, leaf, now[path]))
		}
	}
	for _, spot := range r.spots {
		stages, err := c.layers.open(fmt.Appendf(nil, "%s", now[spot]))
		if err != nil {
			damage = errors.Join(damage, fmt.Errorf("%s no longer decodes: %w; it is %.300q", spot, err, now[spot]))
		}
		if slices.ContainsFunc(stages, c.holdsValue) {
			remains = append(remains, spot)
		}
	}
	return remains, damage
}

// leaves are the scalars of a record, by path.
type leaves map[string]any

func (c *Case) leavesOf(r kmsg.Record) (leaves, error) {
	stages, err := c.valueLayers.open(r.Value)
	if err != nil {
		return nil, err
	}
	value, err := c.format.decode(stages[len(stages)-1])
	if err != nil {
		return nil, err
	}
	all := leaves{"key": r.Key, "header": r.Headers[0].Value, "header name": r.Headers[0].Key}
	return all, all.add("value", value)
}

func (l leaves) add(path string, value any) (err error) {
	switch v := value.(type) {
	case map[string]any:
		for name, member := range v {
			if strings.HasPrefix(name, rootType) { // goavro wraps a union's value in its type's name
				return l.add(path, member)
			}
			err = errors.Join(err, l.add(path+"."+name, member))
		}
		return err
	case []any:
		for i, element := range v {
			err = errors.Join(err, l.add(fmt.Sprint(path, ".", i), element))
		}
		return err
	case string:
		if strings.HasSuffix(path, "."+heldName) {
			inner, err := decodeJSON([]byte(v))
			if err != nil {
				return fmt.Errorf("the JSON in %s: %w", path, err)
			}
			return l.add(path, inner)
		}
	}
	l[path] = value
	return nil
}
