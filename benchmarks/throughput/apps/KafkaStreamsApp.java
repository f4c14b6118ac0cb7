import com.fasterxml.jackson.annotation.JsonInclude;
import com.fasterxml.jackson.databind.JsonNode;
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

/**
 * The workloads in Kafka Streams. One JVM runs job after job, so that its JIT stays warm. A job runs for as
 * long as the file JOB describes it, and the file BUSY exists until it has closed.
 */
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
        Path request = Path.of(System.getenv("JOB")), busy = Path.of(System.getenv("BUSY"));
        while (true) {
            while (!Files.exists(request)) Thread.sleep(50);
            Files.createFile(busy);
            KafkaStreams streams = start(new ObjectMapper().readTree(request.toFile()));
            while (Files.exists(request)) {
                if (streams.state() == KafkaStreams.State.ERROR) System.exit(1);
                Thread.sleep(100);
            }
            streams.close();
            Files.delete(busy);
        }
    }

    static KafkaStreams start(JsonNode job) {
        Properties settings = new Properties();
        settings.put("application.id", job.get("APP").asText());
        settings.put("bootstrap.servers", job.get("BROKERS").asText());
        settings.put("state.dir", job.get("STATE").asText());
        settings.put("processing.guarantee", "exactly_once_v2");
        settings.put("commit.interval.ms", job.get("COMMIT_MS").asText());
        settings.put("session.timeout.ms", 10_000);
        settings.put("topology.optimization", "all");
        settings.put("statestore.cache.max.bytes", 96 << 20);
        settings.put("producer.compression.type", "lz4");
        settings.put("producer.linger.ms", 10);
        settings.put("producer.batch.size", 512 << 10);
        StreamsBuilder builder = new StreamsBuilder();
        define(builder, job);
        KafkaStreams streams = new KafkaStreams(builder.build(settings), settings);
        streams.start();
        return streams;
    }

    static void define(StreamsBuilder builder, JsonNode job) {
        String input = job.get("INPUT").asText(), output = job.get("OUTPUT").asText();
        String workload = job.get("WORKLOAD").asText();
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
                    builder.table(job.get("TABLE").asText(), Consumed.with(TEXT, json(User.class))),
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
