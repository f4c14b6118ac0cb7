import java.io.IOException;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.kafka.shaded.org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.TopicPartition;
import org.apache.flink.kafka.shaded.org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.annotation.DataTypeHint;
import org.apache.flink.table.annotation.FunctionHint;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.table.functions.TableFunction;

/** What the queries need beyond SQL. They take Flink's internal types, so that no value is converted. */
public class Functions {
    public static class EpochMilliseconds extends ScalarFunction {
        public long eval(@DataTypeHint(value = "TIMESTAMP(3)", bridgedTo = TimestampData.class) TimestampData time) {
            return time.getMillisecond();
        }
    }

    /** For a letter of ASCII, whose byte is part of no other character. */
    public static class CountLetter extends ScalarFunction {
        public long eval(
                @DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData text,
                @DataTypeHint(value = "STRING", bridgedTo = StringData.class) StringData letter) {
            byte wanted = letter.toBytes()[0];
            long count = 0;
            for (byte each : text.toBytes()) {
                count += each == wanted ? 1 : 0;
            }
            return count;
        }
    }

    /** The Kafka connector has no lookup join. This is one, with the whole topic cached on the heap. */
    @FunctionHint(output = @DataTypeHint(value = "STRING", bridgedTo = StringData.class))
    public static class SideInput extends TableFunction<StringData> {
        private static final String TOPIC = "nexmark-side-input";
        private transient Map<Long, StringData> values;

        @Override
        public void open(FunctionContext context) throws IOException {
            values = new HashMap<>();
            ObjectMapper json = new ObjectMapper();
            Map<String, Object> settings = Map.of("bootstrap.servers", context.getJobParameter("brokers", null));
            try (var consumer = new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer())) {
                List<TopicPartition> partitions = consumer.partitionsFor(TOPIC).stream()
                        .map(each -> new TopicPartition(TOPIC, each.partition())).toList();
                consumer.assign(partitions);
                consumer.seekToBeginning(partitions);
                Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
                while (partitions.stream().anyMatch(each -> consumer.position(each) < ends.get(each))) {
                    for (var record : consumer.poll(Duration.ofMillis(100))) {
                        JsonNode row = json.readTree(record.value());
                        values.put(row.get("key").asLong(), StringData.fromString(row.get("value").asText()));
                    }
                }
            }
        }

        public void eval(Long key) {
            StringData value = values.get(key);
            if (value != null) {
                collect(value);
            }
        }
    }
}
