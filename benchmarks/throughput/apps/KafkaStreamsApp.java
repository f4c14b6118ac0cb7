import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Properties;
import java.util.regex.Pattern;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.*;

/** The workloads in Kafka Streams. It first runs the same topology on other topics, to warm the JIT. */
public class KafkaStreamsApp {
    @JsonInclude(JsonInclude.Include.NON_NULL)
    public static class Order {
        public long id, amount;
        public String user, currency, item, status, region;
    }

    public static class User {
        public String name, region;
        public int tier;
    }

    static final Pattern WORD = Pattern.compile("\\w+", Pattern.UNICODE_CHARACTER_CLASS);
    static final Serde<String> TEXT = Serdes.String();
    static final Serde<Order> ORDERS = json(Order.class);

    public static void main(String[] arguments) throws Exception {
        KafkaStreams warmUp = start("WARM_UP_");
        while (!Files.exists(Path.of(System.getenv("WARM")))) Thread.sleep(50);
        warmUp.close();
        start("");
    }

    static KafkaStreams start(String prefix) {
        Properties settings = new Properties();
        settings.put("application.id", System.getenv(prefix + "APP"));
        settings.put("bootstrap.servers", System.getenv("BROKERS"));
        settings.put("state.dir", System.getenv("STATE"));
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("commit.interval.ms", System.getenv("COMMIT_MS"));
        settings.put("session.timeout.ms", 10_000);
        settings.put("topology.optimization", "all");
        settings.put("statestore.cache.max.bytes", 96 << 20);
        settings.put("producer.compression.type", "lz4");
        settings.put("producer.linger.ms", 10);
        settings.put("producer.batch.size", 512 << 10);
        StreamsBuilder builder = new StreamsBuilder();
        define(builder, prefix);
        KafkaStreams streams = new KafkaStreams(builder.build(settings), settings);
        streams.start();
        return streams;
    }

    static void define(StreamsBuilder builder, String prefix) {
        String input = System.getenv(prefix + "INPUT"), output = System.getenv(prefix + "OUTPUT");
        String workload = System.getenv("WORKLOAD");
        if (workload.equals("wordcount")) {
            write(builder.stream(input, Consumed.with(TEXT, TEXT))
                    .flatMapValues(KafkaStreamsApp::words)
                    .filter((key, word) -> !word.equals("the"))
                    .groupBy((key, word) -> word, Grouped.with(TEXT, TEXT))
                    .count().toStream(), output);
            return;
        }
        KStream<String, Order> orders = builder.stream(input, Consumed.with(TEXT, ORDERS));
        switch (workload) {
            case "map" -> orders.filter((key, order) -> order.amount >= 10).mapValues(order -> {
                order.amount *= 100;
                return order;
            }).to(output, Produced.with(TEXT, ORDERS));
            case "window" -> writeWindows(orders.groupByKey()
                    .windowedBy(TimeWindows.ofSizeWithNoGrace(Duration.ofMinutes(1)))
                    .aggregate(() -> 0L, (key, order, sum) -> sum + order.amount,
                            Materialized.with(TEXT, Serdes.Long())), output);
            case "session" -> writeWindows(orders.groupByKey()
                    .windowedBy(SessionWindows.ofInactivityGapWithNoGrace(Duration.ofSeconds(10))).count(), output);
            case "bigstate" -> write(orders.groupByKey().count().toStream(), output);
            case "join" -> orders.join(
                    builder.table(System.getenv(prefix + "TABLE"), Consumed.with(TEXT, json(User.class))),
                    (order, user) -> {
                        order.region = user.region;
                        return order;
                    }).to(output, Produced.with(TEXT, ORDERS));
            default -> throw new IllegalArgumentException(workload);
        }
    }

    static List<String> words(String line) {
        List<String> words = new ArrayList<>();
        for (var found = WORD.matcher(line.toLowerCase(Locale.ROOT)); found.find(); ) words.add(found.group());
        return words;
    }

    static void writeWindows(KTable<Windowed<String>, Long> table, String topic) {
        write(table.toStream((at, value) -> "{\"key\":\"" + at.key() + "\",\"start\":" + at.window().start() + "}"), topic);
    }

    static void write(KStream<String, Long> totals, String topic) {
        totals.mapValues(total -> total == null ? null : total.toString()).to(topic, Produced.with(TEXT, TEXT));
    }

    static <T> Serde<T> json(Class<T> type) {
        ObjectMapper mapper = new ObjectMapper();
        var reader = mapper.readerFor(type);
        var writer = mapper.writerFor(type);
        return Serdes.serdeFrom((topic, value) -> {
            try {
                return writer.writeValueAsBytes(value);
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        }, (topic, data) -> {
            try {
                return data == null ? null : reader.readValue(data);
            } catch (IOException error) {
                throw new UncheckedIOException(error);
            }
        });
    }
}
