package payload

import "errors"

// textDocument is one string, with no fields.
type textDocument []byte

func (d textDocument) walk(fields Fields, v visitor) ([]byte, error) {
	switch root := new(selection).begin(fields); {
	case root.covered && v.text != nil:
		var s String
		if changed, err := s.offer(d, nil, v.text); !changed {
			return nil, err
		}
		return s.edited(), nil
	case root.covered && v.field != nil:
		f := Field{read: func() any { return string(d) }}
		value, changed, err := f.offer(v.field)
		if !changed {
			return nil, err
		}
		text, ok := value.(string)
		if !ok {
			return nil, errors.New("text can be set only to a string")
		}
		return append([]byte{}, text...), nil
	}
	return nil, nil
}
