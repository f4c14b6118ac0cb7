import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.io.File;
import java.io.IOException;
import java.util.Properties;
import org.apache.kafka.common.Metric;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.StreamsConfig.InternalConfig;
import org.apache.kafka.streams.TopologyTestDriver;

/** Runs cases through Kafka Streams. Arguments: the cases' file, the results' file, a state directory. */
public class Driver {
    private static final ObjectMapper JSON = new ObjectMapper();

    public static void main(String[] arguments) throws IOException {
        ObjectNode results = JSON.createObjectNode();
        for (var entry : JSON.readTree(new File(arguments[0])).properties()) {
            try {
                results.set(entry.getKey(), run(entry.getValue(), settings(arguments[2])));
            } catch (RuntimeException error) {
                throw new IllegalStateException("In the case " + entry.getKey(), error);
            }
        }
        JSON.writeValue(new File(arguments[1]), results);
    }

    /** For each input record, what it made the topology write and whether a step counted it as dropped. */
    private static ObjectNode run(JsonNode testCase, Properties settings) {
        ObjectNode effects = JSON.createObjectNode();
        ArrayNode outputs = effects.putArray("output");
        ArrayNode dropped = effects.putArray("dropped");
        var topology = Steps.build(testCase.get("steps"), testCase.path("retention").asLong());
        try (var driver = new TopologyTestDriver(topology, settings)) {
            Metric drops = driver.metrics().values().stream()
                .filter(metric -> metric.metricName().name().equals("dropped-records-total"))
                .findFirst().orElseThrow();
            var sink = driver.createOutputTopic("out", new StringDeserializer(), new StringDeserializer());
            for (JsonNode record : testCase.get("records")) {
                Object dropsBefore = drops.metricValue();
                driver.createInputTopic(record.get("topic").asText(), new StringSerializer(), new StringSerializer())
                    .pipeInput(record.get("key").textValue(), record.get("value").textValue(),
                        record.get("timestamp").asLong());
                dropped.add(!drops.metricValue().equals(dropsBefore));
                ArrayNode output = outputs.addArray();
                for (var written : sink.readRecordsToList()) {
                    output.addArray().add(written.key()).add(written.value()).add(written.timestamp());
                }
            }
        }
        return effects;
    }

    private static Properties settings(String stateDirectory) {
        Properties settings = new Properties();
        settings.put(StreamsConfig.STATE_DIR_CONFIG, stateDirectory);
        settings.put(StreamsConfig.DEFAULT_KEY_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        settings.put(StreamsConfig.DEFAULT_VALUE_SERDE_CLASS_CONFIG, Serdes.StringSerde.class);
        settings.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 0);
        // By default, closed windows are looked for once a second of wall-clock time.
        settings.put(InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_WINDOWED_AGGREGATION, 0L);
        settings.put(InternalConfig.EMIT_INTERVAL_MS_KSTREAMS_OUTER_JOIN_SPURIOUS_RESULTS_FIX, 0L);
        return settings;
    }
}
