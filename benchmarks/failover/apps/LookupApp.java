import com.sun.net.httpserver.HttpServer;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.zip.CRC32;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.*;
import org.apache.kafka.streams.processor.api.ContextualProcessor;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.processor.internals.DefaultKafkaClientSupplier;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/** lookup.py in Kafka Streams. Its arguments are a port, the input, the output, and settings as name=value. */
public class LookupApp {
    static final Serde<String> TEXT = Serdes.String();
    static final Serde<byte[]> BYTES = Serdes.ByteArray();
    static final AtomicBoolean PROBE = new AtomicBoolean();

    static class Lookup extends ContextualProcessor<String, byte[], String, String> {
        @Override
        public void process(Record<String, byte[]> record) {
            KeyValueStore<String, byte[]> rows = context().getStateStore("rows");
            if (record.key().startsWith("row-")) {
                rows.put(record.key(), record.value());
                return;
            }
            KeyValueStore<String, Long> counts = context().getStateStore("counts");
            Long before = counts.get(record.key());
            long count = before == null ? 1 : before + 1;
            counts.put(record.key(), count);
            byte[] row = rows.get(new String(record.value()));
            CRC32 checksum = new CRC32();
            if (row != null) checksum.update(row);
            context().forward(record.withValue(count + ":" + checksum.getValue()));
        }
    }

    /** Starts a probing rebalance on request, with the call that a stream thread makes once a minute. */
    static class Clients extends DefaultKafkaClientSupplier {
        @Override
        public Consumer<byte[], byte[]> getConsumer(Map<String, Object> settings) {
            return new KafkaConsumer<>(settings, new ByteArrayDeserializer(), new ByteArrayDeserializer()) {
                @Override
                public ConsumerRecords<byte[], byte[]> poll(Duration timeout) {
                    if (PROBE.getAndSet(false)) enforceRebalance("warm-ups have caught up");
                    return super.poll(timeout);
                }
            };
        }
    }

    public static void main(String[] arguments) throws Exception {
        Properties settings = new Properties();
        for (String setting : List.of(arguments).subList(3, arguments.length)) {
            settings.put(setting.split("=", 2)[0], setting.split("=", 2)[1]);
        }
        KafkaStreams streams = new KafkaStreams(topology(arguments[1], arguments[2]), settings, new Clients());
        // Without this, its tasks would wait for the session to time out.
        CloseOptions leave = CloseOptions.groupMembershipOperation(CloseOptions.GroupMembershipOperation.LEAVE_GROUP);
        Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(leave)));
        streams.start();

        var address = new InetSocketAddress(InetAddress.getLoopbackAddress(), Integer.parseInt(arguments[0]));
        HttpServer server = HttpServer.create(address, 0);
        serve(server, "/status", () -> status(streams));
        serve(server, "/probe", () -> String.valueOf(PROBE.getAndSet(true)));
        server.start();
    }

    static Topology topology(String input, String output) {
        return new Topology()
                .addSource("input", TEXT.deserializer(), BYTES.deserializer(), input)
                .addProcessor("lookup", Lookup::new, "input")
                .addStateStore(Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore("rows"), TEXT, BYTES), "lookup")
                .addStateStore(
                        Stores.keyValueStoreBuilder(Stores.persistentKeyValueStore("counts"), TEXT, Serdes.Long()), "lookup")
                .addSink("output", output, TEXT.serializer(), TEXT.serializer(), "lookup");
    }

    static String status(KafkaStreams streams) {
        List<Long> lags = streams.allLocalStorePartitionLags().values().stream()
                .flatMap(store -> store.values().stream()).map(LagInfo::offsetLag).toList();
        return "{\"state\": \"%s\", \"active\": %s, \"standby\": %s, \"lags\": %s}".formatted(
                streams.state(),
                partitions(streams, ThreadMetadata::activeTasks),
                partitions(streams, ThreadMetadata::standbyTasks),
                lags);
    }

    static List<Integer> partitions(KafkaStreams streams, Function<ThreadMetadata, Set<TaskMetadata>> tasks) {
        return streams.metadataForLocalThreads().stream()
                .flatMap(thread -> tasks.apply(thread).stream()).map(task -> task.taskId().partition()).toList();
    }

    static void serve(HttpServer server, String path, Supplier<String> answer) {
        server.createContext(path, exchange -> {
            try (exchange) {
                byte[] body = answer.get().getBytes();
                exchange.sendResponseHeaders(200, body.length);
                exchange.getResponseBody().write(body);
            }
        });
    }
}
