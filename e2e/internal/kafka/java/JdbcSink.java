// A sink connector that inserts each record, a JSON object, into the table named like its topic.
// Its one setting is connection.url. Each call's records are one transaction, and an error fails the task.

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import java.util.Collection;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;

public class JdbcSink extends SinkConnector {
    private Map<String, String> settings;

    @Override public String version() { return "1"; }
    @Override public ConfigDef config() { return new ConfigDef(); }
    @Override public void start(Map<String, String> settings) { this.settings = settings; }
    @Override public void stop() {}
    @Override public Class<? extends Task> taskClass() { return Inserter.class; }
    @Override public List<Map<String, String>> taskConfigs(int tasks) { return Collections.nCopies(tasks, settings); }

    public static class Inserter extends SinkTask {
        private Connection database;

        @Override public String version() { return "1"; }

        @Override public void start(Map<String, String> settings) {
            try {
                database = DriverManager.getConnection(settings.get("connection.url"));
                database.setAutoCommit(false);
            } catch (SQLException e) {
                throw new ConnectException(e);
            }
        }

        @Override public void put(Collection<SinkRecord> records) {
            try {
                for (SinkRecord record : records) insert(record.topic(), (Map<?, ?>) record.value());
                database.commit();
            } catch (SQLException e) {
                throw new ConnectException(e);
            }
        }

        private void insert(String table, Map<?, ?> row) throws SQLException {
            String sql = "INSERT INTO " + quote(table)
                + row.keySet().stream().map(Inserter::quote).collect(Collectors.joining(", ", " (", ")"))
                + " VALUES (" + String.join(", ", Collections.nCopies(row.size(), "?")) + ")";
            try (PreparedStatement statement = database.prepareStatement(sql)) {
                int column = 0;
                for (Object value : row.values()) statement.setObject(++column, value);
                statement.executeUpdate();
            }
        }

        private static String quote(Object name) { return '"' + name.toString().replace("\"", "\"\"") + '"'; }

        @Override public void stop() {
            try {
                if (database != null) database.close();
            } catch (SQLException e) {
                throw new ConnectException(e);
            }
        }
    }
}
