"""What a Python author can rely on, tested as an author would: with kmend.testing and the real kmend."""

import gzip
import json
import math
import unittest
from dataclasses import dataclass
from decimal import Decimal

from kmend import FieldError, Format, Paths, Plugin, Record, RecordError, path_of, setting
from kmend.testing import Avro, Failed, JSONSchema, Protobuf, Refused, Runner, Sample

PRICE = {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}
MOOD = {"type": "enum", "name": "Mood", "symbols": ["secret", "open"]}
TYPES = {"note": "string", "mood": MOOD, "raw": "bytes", "price": PRICE, "ratio": "double"}
SCHEMA = {"type": "record", "name": "Row", "fields": [{"name": name, "type": kind} for name, kind in TYPES.items()]}
ROW = Avro(SCHEMA, {"note": "secret", "mood": "secret", "raw": b"secret", "price": Decimal("12.50"), "ratio": math.nan})
DECODED = {"note": "secret", "mood": "secret", "raw": "c2VjcmV0", "price": Decimal("12.50"), "ratio": "NaN"}
TEXT = {"value.converter": "StringConverter"}


@dataclass
class Run(Plugin, name="run", fields_of="both"):
    """Runs the code in a record's header, and puts what that leaves in "seen" in its place."""

    def mend(self, record: Record) -> None:
        names = {**globals(), "record": record, "key": record.key_fields, "value": record.value_fields, "seen": None}
        exec(record.headers[0][1] or b"", names)
        if record.headers[0][0] == "code":
            record.headers = [("seen", repr(names["seen"]).encode())]

    def wants_decompression(self) -> bool:
        return True


@dataclass
class Mask(Plugin, name="mask", fields_of="value"):
    fields: Paths = setting("Where.", default="note")
    only: str = setting("A trigger.", default="")
    adds: bool = setting("Whether it says that it adds fields.", default=False)

    def mend(self, record: Record) -> None:
        record.value_fields.edit_strings(self.fields, lambda text: "*" * len(text))

    def triggers(self) -> list[bytes]:
        return [self.only.encode()] if self.only else []

    def needs_new_schema(self) -> bool:
        return self.adds

    def validate_formats(self, key: Format, value: Format) -> None:
        if key is Format.PROTOBUF:
            raise ValueError("keys must not be Protobuf")


@dataclass
class Careless(Plugin, name="careless"):
    def mend(self, record):
        record.value = record.value.upper()


def run(*cases, **settings):
    """Takes pairs of code and a value, or triples with a key."""
    return Runner(Run, settings).mend_all([Sample(*data, headers=[("code", code.encode())]) for code, *data in cases])


class FieldsTest(unittest.TestCase):
    def test_reads(self):
        cases = [
            (
                "value.get()",
                ROW,
                {"note": "secret", "mood": "secret", "raw": b"secret", "price": Decimal("12.50"), "ratio": math.nan},
            ),
            ("value.strings()", ROW, [("note", "secret")]),
            ("value.get('n')", b'{"n":[18446744073709551617,0.10,NaN]}', [18446744073709551617, Decimal("0.10"), math.nan]),
            ("value.get('n') == 10**5000", b'{"n":1' + b"0" * 5000 + b"}", True),
            ("value.get('a')", b'{"a":1,"a":2}', 2),
            ("value.find('*.*')", b'{"a.b":[true],"0":{"c":null}}', [("`a.b`.0", True), ("`0`.c", None)]),
            ("value.get(path_of('a.b', 0))", b'{"a.b":[true]}', True),
            ("value.get('a.b')", b'{"a":"{\\"b\\":1}"}', 1),
            ("'a' in value, 'b' in value, value.get('b', 5)", b'{"a":null}', (True, False, 5)),
            ("value.get('a'), value.strings(), value.set('a', 1)", None, (None, [], 0)),
            ("value.get('a')", b'{"a":"\xff\\ud800"}', "\udcff\udced\udca0\udc80"),
        ]
        for (code, _, want), got in zip(cases, run(*[("seen = " + code, value) for code, value, _ in cases]), strict=True):
            self.assertEqual((got.failure, got.headers), (None, [("seen", repr(want).encode())]), code)

    def test_edits_keep_other_bytes(self):
        mask = "value.edit_strings('a', lambda text: text.replace('pin', '***'))"
        cases = [
            (
                mask,
                b'{"a" : "\\u00e9\xff\\ud800 pin\\/", "a":"pin", "n":1.10}',
                b'{"a" : "\\u00e9\xff\\ud800 ***\\/", "a":"***", "n":1.10}',
            ),
            ("value.set('a', 'x')", b'{"a":"pin","a":"x"}', b'{"a":"x","a":"x"}'),
            ("value.remove('a')", b'{"a":1, "b":2, "a":3}', b'{"b":2}'),
            ("value.put('b.c', Decimal('1.50'))", b'{"a": 1}', b'{"a": 1,"b":{"c":1.50}}'),
            ("value.put('a', 2); value.put('b', value.get('a') + 1)", b'{"a":1}', b'{"a":2,"b":3}'),
            ("value.put('a', '\\ud83d')", b"{}", b'{"a":"\\ud83d"}'),
            ("value.edit('a.b', lambda n: n + 1)", b'{"a":"{ \\"b\\": 1 }"}', b'{"a":"{ \\"b\\": 2 }"}'),
            ("value.put('a', 1)", None, None),
            ("value.put('', {'was': record.value.decode()})", b"text", b'{"was":"text"}'),
            ("record.value = value.get('a').encode()", b'{"a":"x"}', b"x"),
            ("value.put('a', 1); record.value = None", b"{}", None),
            ("pass", b"\xff opaque", b"\xff opaque"),
            ("try: value.get('a')\nexcept FieldError: record.value = b'caught'", b"\xff opaque", b"caught"),
        ]
        for (code, _, want), got in zip(cases, run(*[case[:2] for case in cases]), strict=True):
            self.assertEqual((got.failure, got.value), (None, want), code)

    def test_edits_every_format_and_the_key(self):
        proto = 'syntax = "proto3"; message M { string a = 1; int32 b = 2; }'
        avro, protobuf, checked, keyed, packed = run(
            ("value.edit('price', lambda p: p * 2); value.set('mood', 'open'); value.remove('note'); value.put('n', 1)", ROW),
            ("value.edit_strings('', str.upper); value.remove('b'); seen = value.get('b')", Protobuf(proto, {"a": "x", "b": 1})),
            ("value.put('b', True)", JSONSchema({"type": "object", "properties": {"a": {"type": "integer"}}}, {"a": 1})),
            ("key.put('id', value.get('id')); key.remove('note')", {"id": 7}, ROW),
            ("value.set('a', 2)", gzip.compress(b'{"a": 1}')),
        )
        rest = {name: value for name, value in DECODED.items() if name != "note"}
        self.assertEqual(avro.value_json, rest | {"price": Decimal("25.00"), "mood": "open", "n": 1})
        self.assertEqual(protobuf.value_json, {"a": "X", "b": 0})
        self.assertEqual(checked.value_json, {"a": 1, "b": True})
        self.assertEqual((keyed.key_json, keyed.value), (rest | {"id": 7}, b'{"id":7}'))
        self.assertEqual(gzip.decompress(packed.value), b'{"a": 2}')

    def test_a_misspelt_literal_to_remove_is_reported(self):
        code = "value.remove('mial'); value.remove(value.get('to'))\nfor name in 'to', 'nmae': value.remove(name)"
        (got,) = run((code, b'{"mail":1,"to":"private"}'))
        self.assertEqual(got.value, b'{"mail":1}')
        self.assertRegex(got.log, "never matched.*mial.*mail")
        self.assertRegex(got.log, "never matched.*nmae")
        self.assertNotIn("private", got.log)

    def test_a_failure_is_of_one_record_and_says_why(self):
        cases = [
            ("value.set('price', Decimal('0.001'))", ROW, "the field price at byte .* cannot hold this number"),
            ("value.set('a', {1})", b'{"a":1}', "the field a cannot be set to this set"),
            ("value.put('a', math.nan)", b"{}", "the field a cannot be added: .*NaN"),
            ("value.get('a')", b"\xff opaque", "no JSON object or array"),
            ("value.get('a')", b"\0\0\0\0\1\x7f", "does not fit its Avro schema"),
            ("value.get('a.b').upper()", b'{"a":"{\\"b\\":"}', "the path a.b leads into the string .* unreadable"),
            ("value.get('a')", b'{"a":' + b"[" * 9000 + b"]" * 9000 + b"}", "nests too deeply|RecursionError"),
            ("value.get('a.*')", b"{}", "names many fields"),
            ("value.get('a[0]')", b"{}", "wrong path: .* users.0.mail"),
            ("value.edit_strings('', lambda text: None)", b'["x"]', "must return a str, not NoneType"),
            ("value.edit('a', lambda old: value.remove('b'))", b'{"a":1}', "must not edit the value itself"),
            ("value.put('a', 1); record.value += b' '", b"{}", "also assigned its bytes"),
            ("record.value = b'[]'; record.value_fields", b"{}", "record.value was assigned"),
            ("value.set('a.b', 2); value.get('a')", b'{"a":"{\\"b\\":1}"}', "once the JSON in it is edited"),
            ("record.value = 'text'", b"{}", "must be bytes or None, not str"),
            ("record.key = b'k'; record.headers = [('a', 'text')]", b"{}", "it raised TypeError"),
            ("raise RecordError('no good')", b"{}", "no good$"),
            ("value.get('a') + 1", b"{}", r"it raised TypeError at test_fields.py:\d+ in mend: unsupported operand"),
        ]
        *failed, dropped, last = run(
            *[case[:2] for case in cases], ("record.dropped = True", b"{}"), ("value.put('a', 1)", b"{}")
        )
        for (code, _, want), got in zip(cases, failed, strict=True):
            self.assertRegex(got.failure or "", want, code)
        self.assertEqual((dropped.dropped, dropped.failure, last.value), (True, None, b'{"a":1}'))

    def test_edits_that_break_the_protocol_end_the_run(self):
        for code in ("value._log.append('7')", "value._log.append(']\\n[')"):
            with self.assertRaisesRegex(Failed, "breaks the protocol: its edits are malformed"):
                run((code, b"{}"))

    def test_converters(self):
        (text,) = run(("seen = record.origin.value_format; value.edit_strings('', str.upper)", "plain"), **TEXT)
        self.assertEqual((text.value, text.headers), (b"PLAIN", [("seen", repr(Format.TEXT).encode())]))

    def test_is_refused_at_the_start(self):
        for runner, want in (
            (Runner(Mask, TEXT), "has no fields for a path to name"),
            (Runner(Mask, {"key.converter": "ProtobufConverter"}), "keys must not be Protobuf"),
            (Runner(Mask, {"fields": "a..b"}), 'setting "fields": a path has an empty name'),
            (
                Runner(Mask, {"adds": "true", "value.converter": "AvroConverter"}, same_size=True),
                "a record on disk cannot get one",
            ),
        ):
            with self.assertRaisesRegex(Refused, want):
                runner.mend(ROW)

    def test_paths_and_triggers(self):
        samples = [Sample({"note": "a", "x": 1}), Sample({"note": "b"}), Sample({"nota": "c"}), Sample(None)]
        spared = Runner(Mask, {"only": '"x"'}).mend_all(samples)
        self.assertEqual([r.value_json for r in spared[:2]], [{"note": "*", "x": 1}, {"note": "b"}])
        strict = Runner(Mask, {"only": '"x"'}, strict_paths=True).mend_all(samples)
        self.assertEqual([r.failure is None for r in strict], [True, True, False, True])
        self.assertIn("the value has none of the paths note", strict[2].failure)
        self.assertRegex(Runner(Mask).mend({"nota": "c"}).log, "never matched.*path=note.*nearest=nota")

    def test_documents_larger_than_their_frame_come_in_parts(self):
        name = "n" * 5000
        schema = {"type": "record", "name": "Wide", "fields": [{"name": name, "type": "string"}]}
        results = Runner(Mask, {"fields": name}).mend_all([Sample(Avro(json.dumps(schema), {name: str(i)})) for i in range(999)])
        self.assertEqual([r.value_json[name] for r in results], ["*" * len(str(i)) for i in range(999)])

    def test_the_check_finds_an_exception_on_a_tombstone(self):
        with self.assertRaisesRegex(Failed, "AttributeError"):
            Runner(Careless).check()
        with self.assertRaisesRegex(Failed, "it raised AttributeError"):
            Runner(Careless).mend(None)


__all__ = ["FieldError", "RecordError", "path_of"]  # for the code in the headers
