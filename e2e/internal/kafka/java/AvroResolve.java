// Reads records as a consumer does that was built with one version of their schema.
//
//   java AvroResolve DIR ID   reads lines of a value in base64, and prints each as DIR/<ID>.avsc has it

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.Base64;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.io.DecoderFactory;

public class AvroResolve {
    static final int PREFIX = 5;

    public static void main(String[] args) throws IOException {
        Schema reader = schema(args[0], Integer.parseInt(args[1]));
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = in.readLine(); line != null; line = in.readLine()) {
            byte[] value = Base64.getDecoder().decode(line);
            Schema writer = schema(args[0], ByteBuffer.wrap(value).getInt(1));
            Object record = new GenericDatumReader<>(writer, reader).read(null, DecoderFactory.get().binaryDecoder(value, PREFIX, value.length - PREFIX, null));
            System.out.println(record);
        }
    }

    static Schema schema(String dir, int id) throws IOException {
        return new Schema.Parser().parse(Path.of(dir, id + ".avsc").toFile());
    }
}
