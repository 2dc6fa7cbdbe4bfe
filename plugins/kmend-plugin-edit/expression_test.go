package main

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/expr-lang/expr/builtin"

	"github.com/kmend/kmend/sdk"
	"github.com/kmend/kmend/sdk/sdktest"
)

const sample = `{"n":9007199254740993,"max":9223372036854775807,"min":-9223372036854775808,"price":12.50,"huge":1e999999999,` +
	`"s":"Grüße, Welt","null":null,"yes":true,"list":[3,1.5,2],"empty":[],"map":{"b":1,"a":[2]},"a.b":"dot",` +
	`"users":[{"mail":"B@x","age":30},{"mail":"A@x","age":4},{"mail":"C@x","age":30}],"inner":"{\"id\":7}"}`

func sampleRecord() *sdk.Record {
	r := sdk.NewRecord(sdk.Origin{Topic: "orders", Partition: 2, Offset: 7, Time: time.UnixMilli(1700000000123)})
	r.Key, r.Value = sdk.Bytes([]byte("Key-1")), sdk.Bytes([]byte(sample))
	r.Headers = []sdk.Header{{Name: "x-y", Value: sdk.Bytes([]byte("1"))}, {Name: "x-y", Value: sdk.Bytes([]byte("2"))}, {Name: "null"}}
	return r
}

// resultOf returns an expression's value for the sample record, as JSON.
func resultOf(t *testing.T, expression string) (string, error) {
	t.Helper()
	mended, err := sdktest.Start(t, spec, sdktest.Config{"do": "key = toJSON([(" + expression + ")])"}).Mend(sampleRecord())
	if err != nil {
		return "", err
	}
	key, _ := mended.Key.Get()
	return string(key[1 : len(key)-1]), nil
}

// cases returns the two sides of each line of a table.
func cases(table string) (pairs [][2]string) {
	for line := range strings.Lines(strings.TrimSpace(table)) {
		if left, right, ok := strings.Cut(strings.ReplaceAll(line, "´", "`"), " => "); ok {
			pairs = append(pairs, [2]string{strings.TrimSpace(left), strings.TrimSpace(right)})
		}
	}
	return pairs
}

func TestExpressions(t *testing.T) {
	for _, c := range cases(`
		[topic, partition, offset, timestamp, key] => ["orders",2,7,1700000000123,"Key-1"]
		[headers["x-y"], headers.null, headers.none, headers] => ["2",null,null,{"null":null,"x-y":"2"}]
		[value.users[1].mail, value.users.1.mail, value.users[-1].mail, value?.users?.[9]?.mail] => ["A@x","A@x","C@x",null]
		[value["a.b"], value.´a.b´, value.map[lower("A")][0], value.map[value.s], value.inner.id] => ["dot","dot",2,null,7]
		[value.none, value.none.deeper, value.null.deeper, value.none[1:], first(value.empty)] => [null,null,null,null,null]
		[value.empty ?? 1, value.empty == nil, concat(value.empty) ?? 1, value.null ?? 1] => [[],false,[],1]

		value.n + 1 => 9007199254740994
		value.n == 9007199254740992 => false
		[value.max + 1, value.min - 1, -value.min, abs(value.min)] => [9223372036854775808,-9223372036854775809,9223372036854775808,9223372036854775808]
		[value.min / -1, value.min * -1, -1 * value.min, value.min % -1] => [9223372036854775808,9223372036854775808,9223372036854775808,0]
		[18446744073709551616 - 1, 0xFFFFFFFFFFFFFFFF, 1_000, 1e3, .5, 1e-3, 0b11] => [18446744073709551615,18446744073709551615,1000,1000,0.5,0.001,3]
		[0.1 + 0.2, 0.1 + 0.2 == 0.3, value.price * 3, value.price == 12.5, 1.0 == 1, 0 * -1.5] => [0.3,true,37.50,true,true,0.0]
		[10 / 4, 10 / 2, 2 / 3, 7 % 2, -7.5 % 2, 0 / 1.5] => [2.5,5,0.6666666666666666666666666666666667,1,-1.5,0]
		1 / 2 ** 200 * 2 ** 200 == 1 => true
		[2 ** 64, 2 ^ -2, 1.1 ** 2, 0 ** 0, 1 ** value.max] => [18446744073709551616,0.25,1.21,1,1]
		[round(2.5), round(-2.5), round(1.005, 2), round(1250, -2), round(1, 2), round(0.004, 2)] => [3,-3,1.01,1300,1.00,0.00]
		[ceil(0.001), floor(-0.001), ceil(-0.001), floor(0.001), ceil(9.1), round(9.99, 1), round(0.5)] => [1,-1,0,0,10,10.0,1]
		[int("9007199254740993"), int(-1.9), int("1.9"), float("0.10"), float(3)] => [9007199254740993,-1,1,0.10,3]
		[sum(value.list), sum(value.users, .age), sum(value.empty), mean(value.list, 1.5), median(value.list), median(1, 2)] => [6.5,64,0,2,2,1.5]
		[min(value.list), max(value.list, value.n), max("a", "b"), min(value.empty)] => [1.5,9007199254740993,"b",null]
		[12.5 in [value.price], value.n in [9007199254740992], offset in 1..9000000000000, 1.5 in 1..2, "a" in value.map, 3 not in value.list] => [true,false,true,false,true,false]
		[type(1), type(1.0), type(2 ** 70), type(nil), type(value.map), type(value.list), type(b"a")] => ["int","float","int","nil","map","array","bytes"]
		[value.huge, string(value.huge), value.huge == "a", value.huge == nil] => [1e999999999,"1e999999999",false,false]
		[float("NaN") < 1, float("NaN") >= 1, float("NaN") == float("NaN"), float("Infinity") > 1e900, string(float("-Infinity"))] => [false,false,false,true,"-Infinity"]
		[bitand(6, 3), bitshl(1, 4), bitnot(0), 1 < offset < 9, {18446744073709551616: 1}] => [2,16,-1,true,{"18446744073709551616":1}]

		[lower(value.null), value.none + 1, len(value.none), map(value.none, #), sum([1, nil]), join(["a", nil]), string(nil)] => [null,null,null,null,null,null,null]
		[value.none < 1, value.none >= 1, value.none contains "a", value.none matches "a", 1 in value.none, nil in [nil]] => [false,false,false,false,false,true]
		[!value.none, value.none || value.yes, value.none ? 1 : 2, filter([{}, {a: true}], .a)] => [true,true,2,[{"a":true}]]

		[truncate(value.s, 4), truncate(value.s, 99), truncate(value.s, 0), value.s[2:4], value.s[-4:], len(value.s)] => ["Grüß","Grüße, Welt","","üß","Welt",11]
		[value.s[:indexOf(value.s, ",")], lastIndexOf(value.s, "e"), indexOf(value.s, "?"), value.list[1:], value.list[2:1]] => ["Grüße",8,-1,[1.5,2],[]]
		[upper(value.s), trim(" a "), trim("_a_", "_"), trimPrefix(key, "Key"), repeat("ab", 2), replace(key, "-", "")] => ["GRÜßE, WELT","a","a","-1","abab","Key1"]
		[split(key, "-"), split(key, "-", 0), key | lower() | split("-") | join("+"), hasPrefix(key, "K"), key endsWith "1"] => [["Key","1"],[],"key+1",true,true]
		[replaceRegex(key, ´(\w+)-(?P<n>\d)´, "${n}_$1 $$"), replaceRegex(key, "x*", "."), key matches "^" + key] => ["1_Key $",".K.e.y.-.1.",true]
		toBase64(lower(fromBase64("Qf8="))) => "Yf8="
		sha256("abc") => "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"
		[fromJSON("[1.10,18446744073709551617]"), toJSON(value.map), string(["<", 1.0]), fromJSON('"a"')] => [[1.10,18446744073709551617],"{\"a\":[2],\"b\":1}","[\"<\",1.0]","a"]

		[sort(value.list), sort([1, nil, 2.5], "desc"), uniq([1, 1.0, "1", [2], [2.0], nil, nil]), reverse(value.list)] => [[1.5,2,3],[2.5,1,null],[1,"1",[2],null],[2,1.5,3]]
		value.users | sortBy(.age, "desc") | map(.mail) => ["B@x","C@x","A@x"]
		groupBy(value.list, # > 1.5) => {"false":[1.5],"true":[3,2]}
		[keys(value.map), values(value.map), toPairs(value.map), fromPairs([[1, 2]]), merge(value.map, {a: 0})] => [["a","b"],[[2],1],[["a",[2]],["b",1]],{"1":2},{"a":0,"b":1}]
		[count(value.users, .age == 30) + 1, findIndex(value.list, # == 2), findIndex(value.list, false), map(value.list, #index * 2), count([true, nil])] => [3,2,null,[0,2,4],1]
		[all(value.list, # > 1), any(value.list, # > 3), one(value.list, # == 2), none(value.list, # == 2), findLast(value.list, # > 1)] => [true,false,true,false,2]
		[reduce(value.list, #acc + #), reduce(value.empty, #acc + #, 9), flatten([1, [2, [3]]]), take(value.list, 1), 1..3] => [6.5,9,[1,2,3],[3],[1,2,3]]
		map(1..2, let outer = #; map(1..2, # * outer)) => [[1,2],[2,4]]
		[7 in {7: 1}, 30 in groupBy(value.users, .age), 5 in groupBy(value.users, .age), true in groupBy(value.list, # > 2), [] in {"": 1}] => [true,true,false,true,false]
		[filter(value.empty, #) ?? 1, map(value.empty, #) ?? 1, sort(value.empty) ?? 1, uniq(value.empty) ?? 1, keys({}) ?? 1, split("", "") ?? 1, value.list[3:] ?? 1] => [[],[],[],[],[],[],[]]
		[merge({}, {}) ?? 1, groupBy(value.empty, #) ?? 1, fromPairs([]) ?? 1, fromJSON("[]") ?? 1, bytes("") ?? 1, sortBy(value.empty, #) ?? 1] => [{},{},{},[],"",[]]
		date("2024-01-31").AddDate(offset - 8, 1, 0) => "2023-03-03T00:00:00Z"
		let x = offset; if x > 9 { "a" } else { x * 2 } => 14

		[date(timestamp), date("2024-02-29") + duration("36h"), date("01.02.2024", "02.01.2006").Format("2006-01-02")] => ["2023-11-14T22:13:20.123Z","2024-03-01T12:00:00Z","2024-02-01"]
		[date("2024-01-01T01:00:00+01:00").UnixMilli(), date("9999-01-01").UnixNano(), date(timestamp).Year(), date(0) < date(timestamp)] => [1704067200000,253370764800000000000,2023,true]
		[(date("2024-01-02") - date("2024-01-01")).Hours(), duration("1m") * 1.5] => [24,"1m30s"]
	`) {
		if got, err := resultOf(t, c[0]); got != c[1] || err != nil {
			t.Errorf("%s\n got %s, error %v\nwant %s", c[0], got, err, c[1])
		}
	}
}

func TestFailuresNameThePlaceAndNoData(t *testing.T) {
	for _, c := range cases(`
		int(value.s) => do, line 1, column 16: int: the string is no number
		date(value.s) => date: the string is no date
		date(value.s, "Welt") => date: the string is no date
		date("Mon, 02 Jan 2006 15:04:0" + string(partition) + " CET") => names its zone by letters
		date("Mon, 02 Jan 2006 15:04:0" + string(partition) + " GMT+3") => names its zone by letters
		duration(value.s) => duration: an argument has the right type
		fromBase64(value.s) => fromBase64: an argument has the right type
		fromJSON(value.s) => not valid JSON
		lower(value.n) => lower: it needs a string, and got a number
		value.s + 1 => the operator +: a string and a number do not go together
		value.s < 1 => do not go together
		value.s[key] => reading a member: it needs a list or a map as argument 1, and got a string
		value.s && true => the condition: it needs a boolean, and got a string
		"a" matches value.s + "(" => missing closing )
		truncate(key, value.price) => whole number
		map(value.map, #) => map: it needs a list, and got a map
		reduce(value.empty, #) => the list is empty
		sort([1, value.s]) => do not go together
		{(value.none): 1} => nil cannot be the name
		value.n / 0 => the divisor is zero
		value.price % 0.0 => the divisor is zero
		value.n ** 0.5 => the exponent must be a whole number
		value.huge + 1 => more than 1000 digits
		value.huge > 1 => more than 1000 digits
		value.n ** value.n => more than 1000 digits
		round(value.price, value.n) => more than 1000 digits
		date(timestamp).AddDate(0, 0, value.max) => at most a billion
		date(timestamp) - date("0001-01-01") => 292 years

		repeat(value.s, value.n) => units of work
		toJSON(repeat("\x00", offset * 3000000)) => units of work
		value.min..value.max => units of work
		1..value.n => units of work
		reduce(1..99, #acc + #acc, value.s) => units of work
		reduce(1..99, [#acc, #acc], value.s) => units of work
		reduce(1..99, ({a: #acc, b: #acc}), value.s) == value.map => units of work
		reduce(1..20000, [#acc], value.s) => 10000 levels
		let a = repeat(key, 9000); replace(a, "", a) => units of work
		let a = repeat(key, 9000); replaceRegex(a, "", a) => units of work
		let a = repeat(key, 9000); replaceRegex(a, ".*", repeat("$0", 9000)) => units of work
		replaceRegex(repeat("a", offset * 1000), "a*@|a|x{1000}x{1000}", "") => units of work
		let a = repeat(key, 9000); join(split(a, ""), a) => units of work
		repeat(key, 900000) matches "(a|b){900}" => units of work
		let a = 1..offset * 999; any(a, any(a, any(a, [1, 2, 3, 4, 5, 6, 7, 8, 9] == nil))) => units of work
	`) {
		got, err := resultOf(t, c[0])
		if err == nil || !strings.Contains(err.Error(), c[1]) || !strings.HasPrefix(err.Error(), "do, line 1, column ") {
			t.Errorf("%s\n got %.80s, error %v\nwant %s", c[0], got, err, c[1])
		} else if text := err.Error(); strings.Contains(text, "Welt") || strings.Contains(text, "Key") || strings.Contains(text, "9007") {
			t.Errorf("%s: the error quotes data: %v", c[0], err)
		}
	}
}

func TestEachRecordHasItsOwnMeter(t *testing.T) {
	plugin := sdktest.Start(t, spec, sdktest.Config{"do": "key = len(repeat(value.s, 999999))"})
	for range 12 { // ten of them are beyond the limit
		if _, err := plugin.Mend(sampleRecord()); err != nil {
			t.Fatal(err)
		}
	}
}

// A function that a later expr adds must be looked at before it can run.
func TestEveryFunctionOfExprIsOfferedOrRefused(t *testing.T) {
	for _, name := range builtin.Names {
		if slices.Contains(functionNames(), name) == (refusedFunctions[name] != "") {
			t.Errorf("%s must be either offered or refused", name)
		}
	}
}

func TestArithmeticAgreesWithFractions(t *testing.T) {
	rng := rand.New(rand.NewPCG(17, 1))
	number := func() string {
		edges := []string{"1", "2", "0.5", "3037000500", "4294967296", "9223372036854775807", "9223372036854775808", "1e19", "125e-7"}
		text := []string{edges[rng.IntN(len(edges))], fmt.Sprint(rng.Uint64()>>rng.IntN(63) + 1), fmt.Sprintf("%d.%03d", rng.Int64()>>rng.IntN(63), 1+rng.IntN(999))}[rng.IntN(3)]
		return []string{"", "-"}[rng.IntN(2)] + text
	}
	fraction := func(text string) *big.Rat {
		r, ok := new(big.Rat).SetString(text)
		if !ok {
			t.Fatalf("%q is no number", text)
		}
		return r
	}
	plugin := sdktest.Start(t, spec, sdktest.Config{"do": `key = let a = value.a; let b = value.b; [a + b, a - b, a * b, a * b / b, a < b ? -1 : a == b ? 0 : 1, a % b, floor(a)] | map(string(#)) | join(" ")`})
	for range 3000 {
		x, y := number(), number()
		mended, err := plugin.Mend(sdktest.Value(`{"a":` + x + `,"b":` + y + `}`))
		if err != nil {
			t.Fatalf("%s and %s: %v", x, y, err)
		}
		a, b := fraction(x), fraction(y)
		quotient := new(big.Rat).Quo(a, b)
		times := new(big.Rat).SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
		want := []*big.Rat{
			new(big.Rat).Add(a, b), new(big.Rat).Sub(a, b), new(big.Rat).Mul(a, b), a, big.NewRat(int64(a.Cmp(b)), 1),
			new(big.Rat).Sub(a, times.Mul(times, b)), new(big.Rat).SetInt(new(big.Int).Div(a.Num(), a.Denom())),
		}
		key, _ := mended.Key.Get()
		got := strings.Fields(string(key))
		if !slices.EqualFunc(got, want, func(text string, r *big.Rat) bool { return fraction(text).Cmp(r) == 0 }) {
			t.Fatalf("%s and %s: got %v, want %v", x, y, got, want)
		}
	}
}
