// A sink connector that discards its records. With fail=true, its tasks fail as they start.

import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

public class IdleSink extends SinkConnector {
    private Map<String, String> settings;

    @Override public String version() { return "1"; }
    @Override public ConfigDef config() { return new ConfigDef(); }
    @Override public void start(Map<String, String> settings) { this.settings = settings; }
    @Override public void stop() {}
    @Override public Class<? extends Task> taskClass() { return Idler.class; }
    @Override public List<Map<String, String>> taskConfigs(int tasks) { return Collections.nCopies(tasks, settings); }

    public static class Idler extends SinkTask {
        @Override public String version() { return "1"; }
        @Override public void put(Collection<SinkRecord> records) {}
        @Override public void stop() {}

        @Override public void start(Map<String, String> settings) {
            if (Boolean.parseBoolean(settings.get("fail"))) throw new ConnectException("told to fail");
        }
    }
}
