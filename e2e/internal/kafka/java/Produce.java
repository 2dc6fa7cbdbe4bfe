// Writes batches with Kafka's own producer.
//
//   java Produce BOOTSTRAP < [{"codec": "gzip", "records": [RECORD...]}...]
//
// A RECORD is what Consume prints; its offset is ignored.

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Future;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

public class Produce {
    public static void main(String[] args) throws Exception {
        Map<String, KafkaProducer<byte[], byte[]>> producers = new HashMap<>();
        for (JsonNode batch : new ObjectMapper().readTree(System.in)) {
            var producer = producers.computeIfAbsent(batch.get("codec").asText(), codec -> open(args[0], codec));
            List<Future<?>> sent = new ArrayList<>();
            for (JsonNode r : batch.get("records")) {
                var record = new ProducerRecord<>(r.get("topic").asText(), r.get("partition").asInt(),
                    r.get("timestamp").asLong(), r.get("key").binaryValue(), r.get("value").binaryValue());
                for (JsonNode h : r.get("headers")) {
                    record.headers().add(h.get("name").asText(), h.get("value").binaryValue());
                }
                sent.add(producer.send(record));
            }
            producer.flush();
            for (Future<?> result : sent) result.get();
        }
        producers.values().forEach(KafkaProducer::close);
    }

    // The long linger leaves it to flush() to end a batch.
    static KafkaProducer<byte[], byte[]> open(String bootstrap, String codec) {
        Map<String, Object> settings = Map.of("bootstrap.servers", bootstrap, "compression.type", codec,
            "linger.ms", 60_000, "batch.size", 1_000_000, "enable.metrics.push", false);
        return new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer());
    }
}
