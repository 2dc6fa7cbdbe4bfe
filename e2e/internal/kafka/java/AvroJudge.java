// Has Apache Avro invent records, and judge what became of them.
//
//   java AvroJudge invent DIR SEED COUNT   writes DIR/<id>.avsc, and prints each value in base64
//   java AvroJudge strip|erase DIR [KEEP]  reads lines of two values in base64: before and after
//
// The second form fails unless each pair differs exactly as intended, and prints how many differ.

import java.io.BufferedReader;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Base64;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import org.apache.avro.Schema;
import org.apache.avro.Schema.Type;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;

public class AvroJudge {
    static Random random;
    static List<Schema> named = new ArrayList<>();
    static int names;

    public static void main(String[] args) throws IOException {
        Path dir = Path.of(args[1]);
        if (args[0].equals("invent")) {
            random = new Random(Long.parseLong(args[2]));
            for (int id = 1; id <= Integer.parseInt(args[3]); id++) {
                named.clear();
                Schema schema = record(0);
                Files.writeString(dir.resolve(id + ".avsc"), schema.toString());
                for (int i = 0; i < 6; i++) System.out.println(Base64.getEncoder().encodeToString(encode(id, schema, value(schema, 0), i % 2 == 0)));
            }
            return;
        }
        boolean erase = args[0].equals("erase");
        List<String> keep = List.of(args).subList(2, args.length);
        Map<Integer, Schema> schemas = new HashMap<>();
        int differing = 0;
        for (String line : new BufferedReader(new InputStreamReader(System.in)).lines().toList()) {
            byte[] before = Base64.getDecoder().decode(line.split(" ")[0]), after = Base64.getDecoder().decode(line.split(" ")[1]);
            int id = ByteBuffer.wrap(before).getInt(1);
            if (!schemas.containsKey(id)) schemas.put(id, new Schema.Parser().parse(dir.resolve(id + ".avsc").toFile()));
            Schema schema = schemas.get(id);
            GenericRecord old = (GenericRecord) decode(schema, before), want = (GenericRecord) change(schema, old, erase);
            for (String field : keep) want.put(field, old.get(field));
            byte[] wanted = encode(id, schema, want, false);
            // Where Java would have written the input, it must have written the output too, byte for byte.
            boolean exact = !erase && Arrays.equals(before, encode(id, schema, old, false));
            if (!Arrays.equals(wanted, exact ? after : encode(ByteBuffer.wrap(after).getInt(1), schema, decode(schema, after), false)) || erase && before.length != after.length) {
                throw new IllegalStateException("schema " + id + ": got " + decode(schema, after) + ", want " + want);
            }
            if (!Arrays.equals(before, after)) differing++;
        }
        System.out.print(differing);
    }

    static byte[] encode(int id, Schema schema, Object value, boolean sizedBlocks) throws IOException {
        var out = new ByteArrayOutputStream();
        out.write(ByteBuffer.allocate(5).putInt(1, id).array());
        var encoder = sizedBlocks ? new EncoderFactory().configureBlockSize(128).blockingBinaryEncoder(out, null) : EncoderFactory.get().binaryEncoder(out, null);
        new GenericDatumWriter<>(schema).write(value, encoder);
        encoder.flush();
        return out.toByteArray();
    }

    static Object decode(Schema schema, byte[] framed) throws IOException {
        var decoder = DecoderFactory.get().binaryDecoder(framed, 5, framed.length - 5, null);
        Object value = new GenericDatumReader<>(schema) {
            @Override protected Object newMap(Object old, int size) { return new LinkedHashMap<>(); }
        }.read(null, decoder);
        if (!decoder.isEnd()) throw new IllegalStateException("bytes are left over");
        return value;
    }

    static Object change(Schema schema, Object value, boolean erase) {
        switch (schema.getType()) {
            case UNION: return change(schema.getTypes().get(GenericData.get().resolveUnion(schema, value)), value, erase);
            case ARRAY: return ((List<?>) value).stream().map(item -> change(schema.getElementType(), item, erase)).toList();
            case STRING:
                String text = value.toString();
                if (erase && text.matches("[\\w.]+@[\\w.]+")) return "x".repeat(text.length() - 5) + "@x.xx";
                if (erase && text.matches("[0-9a-f]*[0-9][0-9a-f]*")) return "0".repeat(text.length());
                if (erase && text.matches("(?=.*[a-z])(?=.+[A-Z])[\\w-]{16,}")) return "A".repeat(text.length()); // base64url
                return erase ? "*".repeat(text.getBytes(StandardCharsets.UTF_8).length) : text.replace("\0", "");
            case MAP:
                Map<Object, Object> map = new LinkedHashMap<>();
                ((Map<?, ?>) value).forEach((k, v) -> map.put(change(Schema.create(Type.STRING), k, erase), change(schema.getValueType(), v, erase)));
                return map;
            case RECORD:
                var record = new GenericData.Record(schema);
                for (var field : schema.getFields()) record.put(field.pos(), change(field.schema(), ((GenericRecord) value).get(field.pos()), erase));
                return record;
            default:
                if (!erase) return value;
                return scalar(schema, 0, new byte[schema.getType() == Type.BYTES ? ((ByteBuffer) value).remaining() : 0]);
        }
    }

    static Object scalar(Schema schema, long n, byte[] bytes) {
        switch (schema.getType()) {
            case BOOLEAN: return n % 2 != 0;
            case INT: return (int) n;
            case LONG: return n;
            case FLOAT: return (float) n;
            case DOUBLE: return (double) n;
            case BYTES: return ByteBuffer.wrap(bytes);
            case FIXED: return new GenericData.Fixed(schema, Arrays.copyOf(bytes, schema.getFixedSize()));
            case ENUM: return new GenericData.EnumSymbol(schema, schema.getEnumSymbols().get(Math.floorMod(n, schema.getEnumSymbols().size())));
            default: return null;
        }
    }

    static Schema record(int depth) {
        Schema record = Schema.createRecord("R" + names++, null, "n" + random.nextInt(3), false);
        named.add(record);
        List<Schema.Field> fields = new ArrayList<>();
        for (int i = random.nextInt(7); i >= 0; i--) fields.add(new Schema.Field("f" + i, type(depth + 1)));
        record.setFields(fields);
        return record;
    }

    static Schema type(int depth) {
        switch (random.nextInt(depth > 3 ? 6 : 13)) {
            case 0: return Schema.createEnum("E" + names++, null, "e", random.ints(1 + random.nextInt(100), 0, 999).distinct().mapToObj(i -> "S" + i).toList());
            case 1: return Schema.createFixed("F" + names++, null, "n0", random.nextInt(5));
            case 2, 3: return Schema.create(Type.STRING);
            case 4, 5: return Schema.create(List.of(Type.NULL, Type.BOOLEAN, Type.INT, Type.LONG, Type.FLOAT, Type.DOUBLE, Type.BYTES).get(random.nextInt(7)));
            case 6, 7: return Schema.createArray(type(depth + 1));
            case 8: return Schema.createMap(type(depth + 1));
            case 9: return record(depth);
            case 10: return Schema.createUnion(Schema.create(Type.NULL), named.get(random.nextInt(named.size())));
            default: return Schema.createUnion(Schema.create(Type.STRING), Schema.createArray(type(depth + 1)), Schema.create(Type.NULL), record(depth));
        }
    }

    static Object value(Schema schema, int depth) {
        long n = random.nextLong() >> random.nextInt(64);
        String text = n + " " + List.of("\0", "é\0", "😀").get(random.nextInt(3)).repeat(random.nextInt(3) * random.nextInt(40));
        int items = depth > 5 ? 0 : random.nextInt(4);
        switch (schema.getType()) {
            case STRING: return text;
            case UNION: return value(schema.getTypes().get(depth > 5 ? 0 : random.nextInt(schema.getTypes().size())), depth);
            case ARRAY:
                List<Object> list = new ArrayList<>();
                while (list.size() < items) list.add(value(schema.getElementType(), depth + 1));
                return list;
            case MAP:
                Map<Object, Object> map = new LinkedHashMap<>();
                while (map.size() < items) map.put(map.size() + ":" + text, value(schema.getValueType(), depth + 1));
                return map;
            case RECORD:
                var record = new GenericData.Record(schema);
                for (var field : schema.getFields()) record.put(field.pos(), value(field.schema(), depth + 1));
                return record;
            default: return scalar(schema, n, text.getBytes(StandardCharsets.UTF_8));
        }
    }
}
