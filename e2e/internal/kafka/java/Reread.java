// Reads the start of a partition over and over, with CRC checks, until it is killed.
//
//   java Reread TOPIC END PLAINTEXT_ADDRESS TLS_ADDRESS CA_FILE
//
// There are four consumers: plaintext and TLS, each fast and stalling. Every value below END must be one byte
// repeated. Each line of the output is a consumer's name and "lap", "crc" or "half".

import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ThreadLocalRandom;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

public class Reread {
    public static void main(String[] args) {
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> {
            e.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        for (boolean tls : List.of(false, true)) {
            Map<String, Object> settings = new HashMap<>(Map.of("bootstrap.servers", args[tls ? 3 : 2], "check.crcs", true,
                "enable.metrics.push", false, "max.partition.fetch.bytes", 8 << 20));
            if (tls) settings.putAll(Map.of("security.protocol", "SSL", "ssl.truststore.type", "PEM", "ssl.truststore.location", args[4]));
            for (boolean stalls : List.of(false, true)) {
                String name = "java-" + (tls ? "tls" : "plaintext") + (stalls ? "-stalling" : "-fast");
                new Thread(() -> {
                    for (;;) lap(name, settings, new TopicPartition(args[0], 0), Long.parseLong(args[1]), stalls);
                }).start();
            }
        }
    }

    static void lap(String name, Map<String, Object> settings, TopicPartition partition, long end, boolean stalls) {
        // A consumer that has met a bad CRC never gets past it, so each lap has a new one.
        try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
            consumer.assign(List.of(partition));
            consumer.seek(partition, 0);
            while (consumer.position(partition) < end) {
                var records = consumer.poll(Duration.ofMillis(100));
                for (var record : records) {
                    byte[] v = record.value();
                    if (record.offset() < end && !Arrays.equals(v, 1, v.length, v, 0, v.length - 1)) System.out.println(name + " half");
                }
                // poll has sent the next fetch, whose response now waits in the sockets.
                if (stalls && !records.isEmpty()) Thread.sleep(ThreadLocalRandom.current().nextInt(1000));
            }
            System.out.println(name + " lap");
        } catch (KafkaException e) {
            if (!(e.getMessage() + e.getCause()).contains("corrupt")) throw e;
            System.out.println(name + " crc");
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }
}
