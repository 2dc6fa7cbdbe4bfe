// Writes values to the partitions in turn, with Kafka's own producer and its default batch size.
//
//   java Load BOOTSTRAP TOPIC PARTITIONS CODEC < values, each after its length as an int32

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.nio.ByteBuffer;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

public class Load {
    public static void main(String[] args) throws Exception {
        int partitions = Integer.parseInt(args[2]);
        // The linger fills each batch, however slowly the values come.
        Map<String, Object> settings = Map.of("bootstrap.servers", args[0], "compression.type", args[3],
            "linger.ms", 1000, "enable.metrics.push", false);
        var in = new DataInputStream(new BufferedInputStream(System.in, 1 << 16));
        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            byte[] length = new byte[4];
            for (int n = 0; in.readNBytes(length, 0, 4) == 4; n++) {
                byte[] value = new byte[ByteBuffer.wrap(length).getInt()];
                in.readFully(value);
                producer.send(new ProducerRecord<>(args[1], n % partitions, null, value), (written, error) -> {
                    if (error == null) return;
                    error.printStackTrace();
                    Runtime.getRuntime().halt(1);
                });
            }
        }
    }
}
