package main

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

const summable = aNumber | aDate | aDuration

// operators has those of expr's binary operators that do not skip an operand.
var operators = map[string]*function{
	"+":  {takes: []kinds{ordered, ordered}, gives: ordered, run: add},
	"-":  {takes: []kinds{summable, summable}, gives: summable, run: subtract},
	"*":  {takes: []kinds{aNumber | aDuration, aNumber | aDuration}, gives: aNumber | aDuration, run: multiply},
	"/":  numeric(division.apply),
	"%":  numeric(remainder.apply),
	"**": numeric(power),
	"^":  numeric(power),
	"..": {takes: []kinds{anInteger, anInteger}, gives: aList, run: makeRange},

	"==": {takes: []kinds{anything, anything}, gives: aBool, isTest: true, compares: true, run: func(_ *meter, args []any) (any, error) {
		return equal(args[0], args[1])
	}},
	"<":  ordering(func(order int) bool { return order < 0 }),
	"<=": ordering(func(order int) bool { return order <= 0 }),
	">":  ordering(func(order int) bool { return order > 0 }),
	">=": ordering(func(order int) bool { return order >= 0 }),
	"in": {takes: []kinds{anything, aList | aMap}, gives: aBool, isTest: true, isShallow: true, run: isIn},

	"contains":   textTest(strings.Contains),
	"startsWith": textTest(strings.HasPrefix),
	"endsWith":   textTest(strings.HasSuffix),
	"matches":    {takes: []kinds{aString, aPattern}, gives: aBool, isTest: true, run: matches},
}

// These stand for other syntax.
var (
	negation = &function{takes: []kinds{aNumber | aDuration}, gives: aNumber | aDuration, run: func(m *meter, args []any) (any, error) {
		return multiply(m, []any{args[0], int64(-1)})
	}}
	unaryPlus = &function{takes: []kinds{aNumber}, gives: aNumber, run: first}
	condition = &function{takes: []kinds{aBool}, gives: aBool, isTest: true, run: first}
	// inRange is x in a..b, without the list.
	inRange    = &function{takes: []kinds{anything, anInteger, anInteger}, gives: aBool, isTest: true, run: isInRange}
	memberName = &function{takes: []kinds{aString | aNumber | aBool | aNil}, gives: aString, run: func(_ *meter, args []any) (any, error) {
		return nameOf(args[0])
	}}
	slicing = &function{takes: []kinds{aString | someBytes | aList, anInteger, anInteger}, gives: aString | someBytes | aList, isShallow: true, run: slice}
)

func first(_ *meter, args []any) (any, error) { return args[0], nil }

func numeric(apply func(m *meter, a, b any) (any, error)) *function {
	return &function{takes: []kinds{aNumber, aNumber}, gives: aNumber, run: func(m *meter, args []any) (any, error) {
		return apply(m, args[0], args[1])
	}}
}

func textTest(test func(text, part string) bool) *function {
	return &function{takes: []kinds{aString, aString}, gives: aBool, isTest: true, run: func(_ *meter, args []any) (any, error) {
		return test(as[string](args[0]), as[string](args[1])), nil
	}}
}

func ordering(holds func(order int) bool) *function {
	return &function{takes: []kinds{ordered, ordered}, gives: aBool, isTest: true, compares: true, run: func(_ *meter, args []any) (any, error) {
		order, err := compare(args[0], args[1])
		return holds(order) && !isNaN(args[0]) && !isNaN(args[1]), err
	}}
}

func mismatch(a, b any) error {
	return fmt.Errorf("%v and %v do not go together; convert one with string(), int(), float() or date()", kindOf(a), kindOf(b))
}

func add(m *meter, args []any) (any, error) {
	a, b := args[0], args[1]
	switch left, right := kindOf(a), kindOf(b); {
	case left == aNumber && right == aNumber:
		return addition.apply(m, a, b)
	case left == aString && right == aString:
		return as[string](a) + as[string](b), nil
	case left == aDate && right == aDuration:
		return as[time.Time](a).Add(as[time.Duration](b)), nil
	case left == aDuration && right == aDate:
		return as[time.Time](b).Add(as[time.Duration](a)), nil
	case left == aDuration && right == aDuration:
		return toDuration(addition.apply(m, nanoseconds(a), nanoseconds(b)))
	}
	return nil, mismatch(a, b)
}

func subtract(m *meter, args []any) (any, error) {
	a, b := args[0], args[1]
	switch left, right := kindOf(a), kindOf(b); {
	case left == aNumber && right == aNumber:
		return subtraction.apply(m, a, b)
	case left == aDate && right == aDate:
		return between(as[time.Time](b), as[time.Time](a))
	case left == aDate && right == aDuration:
		return as[time.Time](a).Add(-as[time.Duration](b)), nil
	case left == aDuration && right == aDuration:
		return toDuration(subtraction.apply(m, nanoseconds(a), nanoseconds(b)))
	}
	return nil, mismatch(a, b)
}

func multiply(m *meter, args []any) (any, error) {
	a, b := args[0], args[1]
	switch left, right := kindOf(a), kindOf(b); {
	case left == aNumber && right == aNumber:
		return multiplication.apply(m, a, b)
	case left == aDuration && right == aNumber:
		return toDuration(multiplication.apply(m, nanoseconds(a), b))
	case left == aNumber && right == aDuration:
		return toDuration(multiplication.apply(m, a, nanoseconds(b)))
	}
	return nil, mismatch(a, b)
}

func compare(a, b any) (int, error) {
	kind := kindOf(a)
	switch {
	case kind != kindOf(b):
		return 0, mismatch(a, b)
	case kind == aNumber:
		return compareNumbers(a, b)
	case kind == aString:
		return strings.Compare(as[string](a), as[string](b)), nil
	case kind == aDate:
		return as[time.Time](a).Compare(as[time.Time](b)), nil
	case kind == aDuration:
		return cmp.Compare(nanoseconds(a), nanoseconds(b)), nil
	}
	return 0, fmt.Errorf("%v has no order", kind)
}

// equal takes numbers by their value, so that 1.0 == 1.
func equal(a, b any) (bool, error) {
	kind := kindOf(a)
	switch {
	case kind != kindOf(b), isNaN(a):
		return false, nil
	case kind&ordered != 0:
		order, err := compare(a, b)
		return order == 0, err
	case kind == someBytes:
		return bytes.Equal(as[[]byte](a), as[[]byte](b)), nil
	case kind == aList:
		return equalLists(as[[]any](a), as[[]any](b))
	case kind == aMap:
		return equalMaps(as[map[string]any](a), as[map[string]any](b))
	}
	return a == b, nil
}

func equalLists(a, b []any) (bool, error) {
	if len(a) != len(b) {
		return false, nil
	}
	for i := range a {
		if same, err := equal(a[i], b[i]); !same || err != nil {
			return false, err
		}
	}
	return true, nil
}

// equalMaps goes by the order of the names, or else chance would decide between a difference and an error.
func equalMaps(a, b map[string]any) (bool, error) {
	if len(a) != len(b) {
		return false, nil
	}
	for _, name := range sortedNames(a) {
		other, found := b[name]
		if same, err := equal(a[name], other); !found || !same || err != nil {
			return false, err
		}
	}
	return true, nil
}

func isIn(m *meter, args []any) (any, error) {
	if members, ok := args[1].(map[string]any); ok {
		name, err := nameOf(args[0]) // as in member, since {1: x} and groupBy make names of numbers
		_, found := members[name]
		return err == nil && found, m.spend(len(name))
	}
	if err := m.weigh(args[1]); err != nil {
		return nil, err
	}
	for _, element := range as[[]any](args[1]) {
		if err := m.weigh(args[0]); err != nil {
			return nil, err
		}
		if same, err := equal(args[0], element); same || err != nil {
			return same, err
		}
	}
	return false, nil
}

func isInRange(_ *meter, args []any) (any, error) {
	if kindOf(args[0]) != aNumber {
		return false, nil
	}
	n, isWhole := toInteger(args[0])
	return isWhole && as[int64](args[1]) <= n && n <= as[int64](args[2]), nil
}

func makeRange(m *meter, args []any) (any, error) {
	from, to := as[int64](args[0]), as[int64](args[1])
	if to < from {
		return []any{}, nil
	}
	count := to - from + 1
	if count <= 0 { // it overflowed
		return nil, errTooMuchWork
	}
	if err := m.spendEach(count, workPerValue); err != nil {
		return nil, err
	}
	list := make([]any, count)
	for i := range list {
		list[i] = from + int64(i)
	}
	return list, nil
}

// member is a[b] and a.b. What is missing is nil.
func member(m *meter, args []any) (any, error) {
	if err := m.weigh(args[1]); err != nil {
		return nil, err
	}
	if members, ok := args[0].(map[string]any); ok {
		name, err := nameOf(args[1])
		return members[name], err
	}
	list := as[[]any](args[0])
	if kindOf(args[1]) != aNumber {
		return nil, nil
	}
	index, isWhole := toInteger(args[1])
	if !isWhole {
		return nil, errors.New("an index must be a whole number")
	}
	return element(list, index), nil
}

// element counts a negative index from the end.
func element(list []any, index int64) any {
	if index < 0 {
		index += int64(len(list))
	}
	if index < 0 || index >= int64(len(list)) {
		return nil
	}
	return list[index]
}

// slice counts a string in characters, as len does, so that it never cuts one in two.
func slice(m *meter, args []any) (any, error) {
	bounds := func(length int) (from, to int) {
		clamp := func(index int64) int {
			if index < 0 {
				index += int64(length)
			}
			return int(min(max(index, 0), int64(length)))
		}
		to = clamp(as[int64](args[2]))
		return min(clamp(as[int64](args[1])), to), to
	}
	switch v := args[0].(type) {
	case []any:
		from, to := bounds(len(v))
		return v[from:to], nil
	case []byte:
		from, to := bounds(len(v))
		return v[from:to], nil
	}
	text := as[string](args[0])
	if err := m.spend(len(text)); err != nil {
		return nil, err
	}
	from, to := bounds(characters(text))
	return text[len(prefix(text, int64(from))):len(prefix(text, int64(to)))], nil
}
